// Sums here are in double whatever the element type: these bodies are the measure of the others.

#pragma once

#include <cmath>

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

// Per channel: the statistics of the batch, and the running ones moved towards them.
struct BatchStatisticsBody {
  AroundAxis channels;
  float momentum, epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* x, const T* running_mean,
                                    const T* running_variance, const float* momentum_tensor,
                                    T* mean, T* variance, T* mean_out, T* variance_out,
                                    T* saved_mean, T* saved_inverse_deviation) const {
    const int64_t inner = channels.inner;
    const Moments batch = MomentsOf(channels.outer * inner, [&](int64_t i) {
      return x[(i / inner * channels.size + c) * inner + i % inner];
    });
    const double keep = momentum_tensor != nullptr ? *momentum_tensor : momentum;
    mean[c] = static_cast<T>(batch.mean);
    variance[c] = static_cast<T>(batch.variance);
    StoreIfWanted(mean_out, c, running_mean[c] * keep + batch.mean * (1 - keep));
    StoreIfWanted(variance_out, c, running_variance[c] * keep + batch.variance * (1 - keep));
    StoreIfWanted(saved_mean, c, batch.mean);
    StoreIfWanted(saved_inverse_deviation, c, 1 / std::sqrt(batch.variance + epsilon));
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

// Per channel: the a and b for which a batch norm with fixed statistics is a × x + b.
struct BatchNormAffineBody {
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t c, const T* mean, const T* variance, const T* scale,
                                    const T* bias, T* a, T* b) const {
    const double gain =
        (scale != nullptr ? scale[c] : 1) / std::sqrt(double{variance[c]} + epsilon);
    a[c] = static_cast<T>(gain);
    b[c] = static_cast<T>((bias != nullptr ? bias[c] : 0) - mean[c] * gain);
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
    for (int64_t i = first; i < end; i += step) sum += out[i] = std::exp(x[i] - most);
    for (int64_t i = first; i < end; i += step) out[i] = static_cast<T>(out[i] / sum);
  }
};

}  // namespace skiff::ops
