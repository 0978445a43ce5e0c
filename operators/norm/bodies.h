// Sums here are in double whatever the element type: these bodies are the measure of the others.

#pragma once

#include <cmath>

#include "operators/common/activation.h"
#include "operators/common/arithmetic.h"

namespace skiff::ops {

struct Moments {
  double mean, variance;
};

// Of the items at(0) to at(count - 1). The variance is the biased one.
template <typename At>
SKIFF_HOST_DEVICE Moments MomentsOf(int64_t count, At at) {
  if (count == 0) return {0, 0};
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += at(i);
  const double mean = sum / static_cast<double>(count);
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += (at(i) - mean) * (at(i) - mean);
  return {mean, squares / static_cast<double>(count)};
}

template <typename T>
SKIFF_HOST_DEVICE void StoreIfWanted(T* array, int64_t i, double value) {
  if (array != nullptr) array[i] = static_cast<T>(value);
}

// Where item i of the channel c lies.
SKIFF_HOST_DEVICE inline int64_t InChannel(AroundAxis channels, int64_t c, int64_t i) {
  return (i / channels.inner * channels.size + c) * channels.inner + i % channels.inner;
}

// Per channel.
struct BatchStatisticsBody {
  AroundAxis channels;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* x, T* mean, T* variance) const {
    const Moments batch = MomentsOf(channels.outer * channels.inner,
                                    [&](int64_t i) { return x[InChannel(channels, c, i)]; });
    mean[c] = static_cast<T>(batch.mean);
    variance[c] = static_cast<T>(batch.variance);
  }
};

// Per channel: the running statistics moved towards those of the batch.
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

// Per channel: the a and b for which a batch norm is a × x + b. Without a mean, x is centred.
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

// Per channel: the gradients of the scale and the bias, and the factors for `ChannelMapBody` to
// give that of x.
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
struct LayerNormBody {
  int64_t width;
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t row, const T* x, const T* scale, const T* bias, T* y,
                                    T* mean, T* variance) const {
    x += row * width;
    y += row * width;
    const Moments moments = MomentsOf(width, [&](int64_t i) { return x[i]; });
    const double deviation = std::sqrt(moments.variance + epsilon);
    for (int64_t i = 0; i < width; ++i) {
      const double normal = (x[i] - moments.mean) / deviation;
      y[i] = static_cast<T>(normal * (scale != nullptr ? scale[i] : 1) +
                            (bias != nullptr ? bias[i] : 0));
    }
    StoreIfWanted(mean, row, moments.mean);
    StoreIfWanted(variance, row, moments.variance);
  }
};

// Handles one line along the axis.
struct SoftmaxBody {
  AroundAxis axis;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, const T* x, T* out) const {
    const int64_t step = axis.inner;
    const int64_t first = line / step * axis.size * step + line % step;
    const int64_t end = first + axis.size * step;
    T most = x[first];
    for (int64_t i = first; i < end; i += step) most = x[i] > most ? x[i] : most;
    double sum = 0;
    for (int64_t i = first; i < end; i += step) sum += out[i] = std::exp(ShiftedLogit(x[i], most));
    for (int64_t i = first; i < end; i += step) out[i] = static_cast<T>(out[i] / sum);
  }
};

}  // namespace skiff::ops
