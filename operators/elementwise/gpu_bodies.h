#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

// An item is a pack of a row, along which each operand is dense or constant.
struct BinaryPacksBody {
  BinaryOp op;
  NarrowWalk starts;  // of the rows, in x and y
  PackedRows rows;
  bool x_is_constant, y_is_constant;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, T* out) const {
    const PackedRows::Place at = rows.Locate(i);
    const NarrowWalk::Offsets start = starts.At(at.row);
    const auto read = [&](const T* row, bool is_constant) {
      return is_constant ? Pack<T>{{*row, *row, *row, *row}} : LoadPack(row + at.column, at.left);
    };
    Pack<T> xs = read(x + start.first, x_is_constant);
    const Pack<T> ys = read(y + start.second, y_is_constant);
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) xs[k] = Apply(op, xs[k], ys[k]);
    StorePack(xs, out + at.row * rows.length() + at.column, at.left);
  }
};

// An item is a pack of the tensor.
struct ActivatePacksBody {
  Activation activation;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out) const {
    const int first = static_cast<int>(i) * kPack;
    Pack<T> values = LoadPack(x + first, count - first);
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) values[k] = activation(values[k]);
    StorePack(values, out + first, count - first);
  }
};

struct SlopePacksBody {
  PiecewiseGradBody each;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* at, const T* cotangent, T* gradient) const {
    const int first = static_cast<int>(i) * kPack;
    const Pack<T> places = LoadPack(at + first, count - first);
    Pack<T> values = LoadPack(cotangent + first, count - first);
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) each(k, places.at, values.at, values.at);
    StorePack(values, gradient + first, count - first);
  }
};

}  // namespace skiff::ops
