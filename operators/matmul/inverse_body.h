#pragma once

#include <cmath>
#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// Inverts one matrix by Gauss-Jordan elimination with partial pivoting, on [x | identity] in
// `work`.
struct InverseBody {
  int64_t n;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t matrix, T* out, const T* x, double* work,
                                    int32_t* is_regular) const {
    const int64_t width = 2 * n;
    x += matrix * n * n;
    out += matrix * n * n;
    work += matrix * n * width;
    for (int64_t i = 0; i < n * width; ++i) {
      const int64_t row = i / width;
      const int64_t column = i % width;
      work[i] = column < n ? x[row * n + column] : (column - n == row ? 1 : 0);
    }
    is_regular[matrix] = 0;
    for (int64_t k = 0; k < n; ++k) {
      if (!Eliminate(work, k)) return;
    }
    is_regular[matrix] = 1;
    for (int64_t i = 0; i < n * n; ++i) out[i] = static_cast<T>(work[i / n * width + n + i % n]);
  }

  // Makes column k that of the identity. Returns false if it has no pivot.
  SKIFF_HOST_DEVICE bool Eliminate(double* work, int64_t k) const {
    const int64_t width = 2 * n;
    double* own = work + k * width;
    double* best = own;
    for (int64_t row = k + 1; row < n; ++row) {
      if (std::abs(work[row * width + k]) > std::abs(best[k])) best = work + row * width;
    }
    const double pivot = best[k];
    if (pivot == 0) return false;
    for (int64_t j = 0; j < width; ++j) {
      const double scaled = best[j] / pivot;
      best[j] = own[j];
      own[j] = scaled;
    }
    for (int64_t row = 0; row < n; ++row) {
      const double factor = row == k ? 0 : work[row * width + k];
      for (int64_t j = 0; j < width; ++j) work[row * width + j] -= factor * own[j];
    }
    return true;
  }
};

}  // namespace skiff::ops
