// The bodies of the operators that initialise and update weights.

#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "operators/common/random.h"

namespace skiff::ops {

struct UniformBody {
  double low, high;
  int64_t diagonal_count, diagonal_step;
  double diagonal_value;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const int64_t* key) const {
    const bool on_diagonal =
        i / (diagonal_step + 1) < diagonal_count && i % (diagonal_step + 1) == 0;
    out[i] =
        static_cast<T>(on_diagonal ? diagonal_value : low + (high - low) * UnitRandom(*key, i));
  }
};

// The Box-Muller transform.
struct GaussianBody {
  double mean, deviation;
  bool truncated;  // to two deviations, by drawing again

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const int64_t* key) const {
    double normal = 0;
    for (int64_t draw = i;; draw += int64_t{1} << 48) {
      const double radius = std::sqrt(-2 * std::log(1 - UnitRandom(*key, 2 * draw)));
      normal = radius * std::cos(2 * std::numbers::pi * UnitRandom(*key, 2 * draw + 1));
      if (!truncated || std::fabs(normal) <= 2) break;
    }
    out[i] = static_cast<T>(mean + deviation * normal);
  }
};

struct IncrementBody {
  float step;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out) const {
    if constexpr (std::is_integral_v<T>) {  // Unsigned arithmetic wraps, where signed is undefined.
      out[i] =
          static_cast<T>(static_cast<uint64_t>(x[i]) + static_cast<uint64_t>(Saturate<T>(step)));
    } else {
      out[i] = static_cast<T>(x[i] + step);
    }
  }
};

struct SgdBody {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    T* param_out) const {
    param_out[i] = param[i] - *rate * grad[i];
  }
};

struct MomentumBody {
  float mu, rescale, decay;
  bool nesterov;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* rate,
                                    const T* velocity, T* param_out, T* velocity_out) const {
    const T g = rescale * grad[i] + decay * param[i];
    const T v = mu * velocity[i] + g;
    param_out[i] = param[i] - *rate * (nesterov ? g + mu * v : v);
    if (velocity_out != nullptr) velocity_out[i] = v;
  }
};

// The positions, in a small tensor, of the values that all elements of one Adam step share.
enum AdamTerm : uint8_t { kBeta1, kBeta2, kEpsilon, kStepSize, kShrink, kAdamTerms };

// The bias corrections move into the step size and epsilon, as
//   (m / c1) / (√(v / c2) + ε) = (√c2 / c1) m / (√v + ε √c2),   where c = 1 - βᵗ.
struct AdamTermsBody {
  float beta1, beta2, epsilon, rate_ratio, decay;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t /*i*/, const T* rate, const T* power1, const T* power2,
                                    const T* beta1_in, const T* beta2_in, const T* epsilon_in,
                                    T* terms, T* power1_out, T* power2_out) const {
    const T root = std::sqrt(1 - *power2);
    terms[kBeta1] = beta1_in != nullptr ? *beta1_in : beta1;
    terms[kBeta2] = beta2_in != nullptr ? *beta2_in : beta2;
    terms[kEpsilon] = (epsilon_in != nullptr ? *epsilon_in : epsilon) * root;
    terms[kStepSize] = *rate * rate_ratio * root / (1 - *power1);
    terms[kShrink] = *rate * rate_ratio * decay;
    if (power1_out != nullptr) *power1_out = *power1 * terms[kBeta1];
    if (power2_out != nullptr) *power2_out = *power2 * terms[kBeta2];
  }
};

struct AdamBody {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* param, const T* grad, const T* terms,
                                    const T* moment1, const T* moment2, T* param_out,
                                    T* moment1_out, T* moment2_out) const {
    const T m = terms[kBeta1] * moment1[i] + (1 - terms[kBeta1]) * grad[i];
    const T v = terms[kBeta2] * moment2[i] + (1 - terms[kBeta2]) * grad[i] * grad[i];
    const T shrunk = param[i] - terms[kShrink] * param[i];
    param_out[i] = shrunk - terms[kStepSize] * (m / (std::sqrt(v) + terms[kEpsilon]));
    if (moment1_out != nullptr) moment1_out[i] = m;
    if (moment2_out != nullptr) moment2_out[i] = v;
  }
};

// A sum of squares is taken over blocks of this many elements, and then over the blocks, so that it
// does not depend on the number of threads.
inline constexpr int64_t kNormBlock = 4096;

struct BlockSquaresBody {
  int64_t count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t block, const T* x, double* sums) const {
    double sum = 0;
    for (int64_t i = block * kNormBlock; i < count && i < (block + 1) * kNormBlock; ++i) {
      sum += static_cast<double>(x[i]) * x[i];
    }
    sums[block] = sum;
  }
};

struct TotalBody {
  int64_t blocks;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t /*i*/, T* total, const double* sums) const {
    double sum = 0;
    for (int64_t block = 0; block < blocks; ++block) sum += sums[block];
    *total = static_cast<T>(sum);
  }
};

struct ClipByNormBody {
  double max_norm;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const double* squares, T* out) const {
    const double norm = std::sqrt(*squares);
    out[i] = norm <= max_norm ? x[i] : static_cast<T>(x[i] * (max_norm / norm));
  }
};

}  // namespace skiff::ops
