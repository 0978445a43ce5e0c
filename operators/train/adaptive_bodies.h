// The bodies of the optimisers in adaptive_updates.cc.

#pragma once

#include <cmath>
#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

struct AdagradBody {
  float epsilon;
  float decay = -1;  // If it is negative, the squares are summed and not averaged.

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* moment, T* param_out, T* moment_out) const {
    const T square = grad[i] * grad[i];
    const T m = decay >= 0 ? decay * moment[i] + (T{1} - decay) * square : moment[i] + square;
    param_out[i] = param[i] - *rate * grad[i] / (std::sqrt(m) + epsilon);
    moment_out[i] = m;
  }
};

struct AdadeltaBody {
  float rho, epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* grads, const T* updates, T* param_out, T* grads_out,
                                    T* updates_out) const {
    const T squares = rho * grads[i] + (T{1} - rho) * grad[i] * grad[i];
    const T unit = grad[i] / std::sqrt(squares + epsilon);
    const T update = unit * std::sqrt(updates[i] + epsilon);
    const T mean = rho * updates[i] + (T{1} - rho) * update * update;
    param_out[i] = param[i] - (rate != nullptr ? *rate * update : unit * std::sqrt(mean + epsilon));
    grads_out[i] = squares;
    updates_out[i] = mean;
  }
};

struct AdamaxBody {
  float beta1, beta2, epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* power, const T* moment, const T* norm, T* param_out,
                                    T* moment_out, T* norm_out) const {
    const T m = beta1 * moment[i] + (T{1} - beta1) * grad[i];
    const T n = std::fmax(std::fabs(grad[i]), beta2 * norm[i] + epsilon);
    param_out[i] = param[i] - *rate / (1 - *power) * (m / n);
    moment_out[i] = m;
    norm_out[i] = n;
  }
};

struct RmsPropBody {
  float decay, momentum, epsilon;
  bool centered;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* squares, const T* moment, const T* mean, T* param_out,
                                    T* squares_out, T* moment_out, T* mean_out) const {
    const T s = decay * squares[i] + (T{1} - decay) * grad[i] * grad[i];
    const T center = centered ? decay * mean[i] + (T{1} - decay) * grad[i] : 0;
    const T m = momentum * moment[i] + *rate * grad[i] / std::sqrt(s - center * center + epsilon);
    param_out[i] = param[i] - m;
    squares_out[i] = s;
    moment_out[i] = m;
    if (mean_out != nullptr) mean_out[i] = center;
  }
};

struct FtrlBody {
  float l1, l2, power;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* squares, const T* linear, T* param_out, T* squares_out,
                                    T* linear_out) const {
    const T s = squares[i] + grad[i] * grad[i];
    const T before = std::pow(squares[i], static_cast<T>(-power));
    const T after = std::pow(s, static_cast<T>(-power));
    const T z = linear[i] + grad[i] - (after - before) / *rate * param[i];
    param_out[i] = std::fabs(z) <= l1 ? 0 : ((z > 0 ? l1 : -l1) - z) / (after / *rate + 2 * l2);
    squares_out[i] = s;
    linear_out[i] = z;
  }
};

struct LarsBody {
  float mu, trust, decay, epsilon;
  bool adapts;

  // The two norms are squared.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* velocity, const T* param_norm, const T* grad_norm,
                                    T* param_out, T* velocity_out) const {
    const T p = std::sqrt(*param_norm);
    const T g = std::sqrt(*grad_norm);
    const T ratio = adapts && p > 0 && g > 0 ? trust * p / (g + decay * p + epsilon) : 1;
    const T v = mu * velocity[i] + *rate * ratio * (grad[i] + decay * param[i]);
    param_out[i] = param[i] - v;
    velocity_out[i] = v;
  }
};

// The first half of a step of LAMB.
struct LambDirectionBody {
  float beta1, beta2, epsilon, decay;
  bool corrects;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* moment1,
                                    const T* moment2, const T* power1, const T* power2,
                                    T* direction, T* moment1_out, T* moment2_out) const {
    const T m = beta1 * moment1[i] + (T{1} - beta1) * grad[i];
    const T v = beta2 * moment2[i] + (T{1} - beta2) * grad[i] * grad[i];
    const T spread = std::sqrt(corrects ? v / (1 - *power2) : v) + epsilon;
    direction[i] = (corrects ? m / (1 - *power1) : m) / spread + decay * param[i];
    moment1_out[i] = m;
    moment2_out[i] = v;
  }
};

struct LambStepBody {
  bool adapts;

  // The two norms are squared.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* direction, const T* rate,
                                    const T* param_norm, const T* direction_norm,
                                    T* param_out) const {
    const bool scales = adapts && *param_norm > 0 && *direction_norm > 0;
    const T ratio = scales ? std::sqrt(*param_norm / *direction_norm) : 1;
    param_out[i] = param[i] - *rate * ratio * direction[i];
  }
};

struct NextPowerBody {
  float beta;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* power, T* out) const {
    out[i] = power[i] * beta;
  }
};

}  // namespace skiff::ops
