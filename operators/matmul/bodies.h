#pragma once

#include <type_traits>

#include "operators/common/walk.h"

namespace skiff::ops {

// A batch of products of [rows, depth] by [depth, columns].
struct MatMulBody {
  Walk batch;  // over the matrices of x and y
  int64_t rows, depth, columns;
  bool transpose_x, transpose_y;
  float alpha;

  SKIFF_HOST_DEVICE int64_t OffsetX(int64_t row, int64_t k) const {
    return transpose_x ? k * rows + row : row * depth + k;
  }
  SKIFF_HOST_DEVICE int64_t OffsetY(int64_t k, int64_t column) const {
    return transpose_y ? column * depth + k : k * columns + column;
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, const T* bias,
                                    T* out) const {
    const Walk::Offsets matrix = batch.At(i / (rows * columns));
    x += matrix.first * rows * depth;
    y += matrix.second * depth * columns;
    const int64_t row = i / columns % rows;
    const int64_t column = i % columns;
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;  // which wraps around
    Sum sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += static_cast<Sum>(x[OffsetX(row, k)]) * static_cast<Sum>(y[OffsetY(k, column)]);
    if constexpr (std::is_integral_v<T>) {
      out[i] = static_cast<T>(sum);  // No operator on integers has an alpha or a bias.
    } else {
      out[i] = static_cast<T>(alpha * sum + (bias != nullptr ? double{bias[column]} : 0));
    }
  }
};

}  // namespace skiff::ops
