#pragma once

#include <cmath>
#include <limits>

#include "operators/common/arithmetic.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

inline constexpr Types<float, double, int32_t, int64_t> kScanned;

// The lines along an axis, each of which one thread follows from its start or from its end.
struct ScanLines {
  AroundAxis lines;
  bool reverse;

  SKIFF_HOST_DEVICE int64_t At(int64_t line, int64_t step) const {
    return lines.LineStart(line) + (reverse ? lines.size - 1 - step : step) * lines.inner;
  }
};

// out[0] = initial, and out[j + 1] = factors[j] × out[j] + addends[j]. `addends` may be null.
struct LinearScanBody : ScanLines {
  float initial;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* out, const T* factors,
                                    const T* addends) const {
    T state = Saturate<T>(initial);
    for (int64_t step = 0; step < lines.size; ++step) {
      const int64_t i = At(line, step);
      out[i] = state;
      state = Apply(BinaryOp::kMultiply, state, factors[i]);
      if (addends != nullptr) state = Apply(BinaryOp::kAdd, state, addends[i]);
    }
  }
};

// As in Paddle, the logarithm of an empty sum is the lowest finite number.
struct LogCumSumExpBody : ScanLines {
  bool exclusive;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* out, const T* x) const {
    double total = std::numeric_limits<T>::lowest();
    for (int64_t step = 0; step < lines.size; ++step) {
      const int64_t i = At(line, step);
      const double before = total;
      const double distance = total == x[i] ? 0 : std::abs(total - x[i]);
      total = (total > x[i] ? total : x[i]) + std::log1p(std::exp(-distance));
      out[i] = static_cast<T>(exclusive ? before : total);
    }
  }
};

}  // namespace skiff::ops
