#pragma once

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
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += double{x[OffsetX(row, k)]} * y[OffsetY(k, column)];
    out[i] = static_cast<T>(alpha * sum + (bias != nullptr ? double{bias[column]} : 0));
  }
};

}  // namespace skiff::ops
