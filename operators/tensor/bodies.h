#pragma once

#include <cstdint>
#include <type_traits>

#include "skiff/element.h"

namespace skiff::ops {

// An arithmetic progression. For integers it wraps around, and is exact wherever the value fits.
struct RangeBody {
  double start, step;
  int64_t whole_start, whole_step;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out) const {
    if constexpr (std::is_integral_v<T>) {
      out[i] = static_cast<T>(static_cast<uint64_t>(whole_start) +
                              static_cast<uint64_t>(whole_step) * static_cast<uint64_t>(i));
    } else {
      out[i] = static_cast<T>(start + step * static_cast<double>(i));
    }
  }
};

// Each half counts from its own end, so that both ends are exact.
struct LinspaceBody {
  double start, stop;
  int64_t count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out) const {
    const double step = count == 1 ? 0 : (stop - start) / static_cast<double>(count - 1);
    out[i] =
        Saturate<T>(i < count / 2 || count == 1 ? start + step * static_cast<double>(i)
                                                : stop - step * static_cast<double>(count - 1 - i));
  }
};

// Keeps the elements of each matrix for which column - row is in [lowest, highest], and zeroes the
// others. A null `x` stands for all ones.
struct BandBody {
  int64_t rows, columns;
  int64_t lowest, highest;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x) const {
    const int64_t diagonal = i % columns - i / columns % rows;
    const bool kept = diagonal >= lowest && diagonal <= highest;
    out[i] = kept && x != nullptr ? x[i] : static_cast<T>(kept ? 1 : 0);
  }
};

}  // namespace skiff::ops
