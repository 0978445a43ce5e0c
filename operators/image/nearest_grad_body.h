#pragma once

#include <array>
#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// Sums the copies of one element of [outer, depth, height, width, inner]. Along each of the middle
// axes, those of coordinate k are from starts[k] up to starts[k + 1].
struct NearestGradBody {
  std::array<int64_t, 3> size;  // the input's depth, height and width
  int64_t inner;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* d_out, const int64_t* planes,
                                    const int64_t* rows, const int64_t* columns) const {
    const auto [depth, height, width] = size;
    const int64_t pixel = i / inner;
    const int64_t x = pixel % width;
    const int64_t y = pixel / width % height;
    const int64_t z = pixel / (width * height) % depth;
    const int64_t outer = pixel / (width * height * depth);
    Arithmetic<T> sum = 0;
    for (int64_t d = planes[z]; d < planes[z + 1]; ++d) {
      for (int64_t h = rows[y]; h < rows[y + 1]; ++h) {
        const int64_t line = ((outer * planes[depth] + d) * rows[height] + h) * columns[width];
        for (int64_t w = columns[x]; w < columns[x + 1]; ++w) {
          sum += d_out[(line + w) * inner + i % inner];
        }
      }
    }
    d_x[i] = static_cast<T>(sum);
  }
};

}  // namespace skiff::ops
