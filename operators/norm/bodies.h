// Sums here are in double whatever the element type, because the tuned kernels are checked against
// these bodies.

#pragma once

#include <cmath>

#include "operators/common/activation.h"
#include "operators/common/team.h"

namespace skiff::ops {

struct Moments {
  double mean, variance;
};

// Returns the mean and the biased variance of at(0) to at(count - 1).
template <typename At>
SKIFF_HOST_DEVICE Moments MomentsOf(Team team, int64_t count, At at) {
  if (count == 0) return {0, 0};
  const double mean = team.Sum(count, at) / static_cast<double>(count);
  const double squares =
      team.Sum(count, [&](int64_t i) { return (at(i) - mean) * (at(i) - mean); });
  return {mean, squares / static_cast<double>(count)};
}

template <typename T>
SKIFF_HOST_DEVICE void StoreIfWanted(T* array, int64_t i, double value) {
  if (array != nullptr) array[i] = static_cast<T>(value);
}

// Returns the offset of item i of channel c.
SKIFF_HOST_DEVICE inline int64_t InChannel(AroundAxis channels, int64_t c, int64_t i) {
  return (i / channels.inner * channels.size + c) * channels.inner + i % channels.inner;
}

// Computes the batch's statistics for one channel.
struct BatchStatisticsBody {
  AroundAxis channels;

  int team_size() const { return TeamSizeFor({channels.size, channels.outer * channels.inner, 1}); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, T* mean, T* variance) const {
    const int64_t c = team.item();
    const Moments batch = MomentsOf(team, channels.outer * channels.inner,
                                    [&](int64_t i) { return x[InChannel(channels, c, i)]; });
    if (!team.is_leader()) return;
    mean[c] = static_cast<T>(batch.mean);
    variance[c] = static_cast<T>(batch.variance);
  }
};

// Moves one channel's running statistics towards those of the batch.
struct RunningStatisticsBody {
  float momentum, epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* mean, const T* variance,
                                    const T* running_mean, const T* running_variance,
                                    const float* momentum_tensor, T* mean_out, T* variance_out,
                                    T* saved_mean, T* saved_inverse_deviation) const {
    const double keep = momentum_tensor != nullptr ? *momentum_tensor : momentum;
    StoreIfWanted(mean_out, c, running_mean[c] * keep + mean[c] * (1 - keep));
    StoreIfWanted(variance_out, c, running_variance[c] * keep + variance[c] * (1 - keep));
    StoreIfWanted(saved_mean, c, mean[c]);
    StoreIfWanted(saved_inverse_deviation, c, 1 / std::sqrt(double{variance[c]} + epsilon));
  }
};

struct BatchNormBody {
  AroundAxis channels;
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* mean, const T* variance,
                                    const T* scale, const T* bias, T* y) const {
    const int64_t c = i / channels.inner % channels.size;
    const T normal = (x[i] - mean[c]) / std::sqrt(variance[c] + epsilon);
    y[i] = normal * (scale != nullptr ? scale[c] : 1) + (bias != nullptr ? bias[c] : 0);
  }
};

// Computes one channel's a and b such that the batch norm is a × x + b. If no mean is given, x is
// taken to be centred already.
struct BatchNormAffineBody {
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* variance, const T* mean, const T* scale,
                                    const T* bias, T* a, T* b) const {
    const double gain =
        (scale != nullptr ? scale[c] : 1) / std::sqrt(double{variance[c]} + epsilon);
    a[c] = static_cast<T>(gain);
    b[c] = static_cast<T>((bias != nullptr ? bias[c] : 0) - (mean != nullptr ? mean[c] * gain : 0));
  }
};

// Per channel: Σ dy × (x - mean).
struct ChannelMomentBody {
  AroundAxis channels;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* dy, const T* x, const T* mean,
                                    T* moment) const {
    double sum = 0;
    for (int64_t i = 0; i < channels.outer * channels.inner; ++i) {
      const int64_t at = InChannel(channels, c, i);
      sum += dy[at] * (double{x[at]} - mean[c]);
    }
    moment[c] = static_cast<T>(sum);
  }
};

// Computes one channel's gradients of the scale and the bias, and the factors from which
// `ChannelMapBody` computes the gradient of x.
struct BatchNormGradBody {
  int64_t samples;
  bool fixed;
  float epsilon;

  // `spread` is the variance if that is fixed, and else 1 / deviation. `sum` is Σ dy.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* spread, const T* scale, const T* sum,
                                    const T* moment, T* x_gain, T* shift, T* dy_gain, T* d_scale,
                                    T* d_bias) const {
    const bool passes = !fixed && samples <= 1;
    const double inverse = fixed ? 1 / std::sqrt(double{spread[c]} + epsilon) : spread[c];
    const double gain = passes ? 1 : inverse * (scale != nullptr ? scale[c] : 1);
    const double share = -gain / static_cast<double>(passes ? 1 : samples);
    dy_gain[c] = static_cast<T>(gain);
    x_gain[c] = static_cast<T>(fixed || passes ? 0 : share * moment[c] * inverse * inverse);
    shift[c] = static_cast<T>(fixed || passes ? 0 : share * sum[c]);
    if (d_scale != nullptr) d_scale[c] = static_cast<T>(passes ? 0 : moment[c] * inverse);
    if (d_bias != nullptr) d_bias[c] = passes ? 0 : sum[c];
  }
};

struct ChannelMapBody {
  AroundAxis channels;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* centre, const T* gain,
                                    const T* shift, const T* y, const T* y_gain, T* out) const {
    const int64_t c = i / channels.inner % channels.size;
    out[i] = (x[i] - centre[c]) * gain[c] + shift[c] + y[i] * y_gain[c];
  }
};

// Normalises one row.
struct LayerNormBody : LineTeams {
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, const T* scale, const T* bias, T* y,
                                    T* mean, T* variance) const {
    const int64_t row = team.item();
    x += row * lines.size;
    y += row * lines.size;
    const Moments moments = MomentsOf(team, lines.size, [&](int64_t i) { return x[i]; });
    const double inverse = 1 / std::sqrt(moments.variance + epsilon);
    team.ForEach(lines.size, [&](int64_t i) {
      const double normal = (x[i] - moments.mean) * inverse;
      y[i] = static_cast<T>(normal * (scale != nullptr ? scale[i] : 1) +
                            (bias != nullptr ? bias[i] : 0));
    });
    if (!team.is_leader()) return;
    StoreIfWanted(mean, row, moments.mean);
    StoreIfWanted(variance, row, moments.variance);
  }
};

// Handles one row along the axis.
struct SoftmaxBody : LineTeams {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, T* out) const {
    x += lines.LineStart(team.item());
    out += lines.LineStart(team.item());
    const auto logit = [&](int64_t j) { return x[j * lines.inner]; };
    const T maximum = team.Max(lines.size, logit);
    const auto weight = [&](int64_t j) { return std::exp(ShiftedLogit(logit(j), maximum)); };
    const double share = 1 / team.Sum(lines.size, weight);
    team.ForEach(lines.size,
                 [&](int64_t j) { out[j * lines.inner] = static_cast<T>(weight(j) * share); });
  }
};

}  // namespace skiff::ops
