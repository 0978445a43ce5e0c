#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

// Computes +, -, × or /. A work item is one pack of a row, along which each operand is contiguous
// or constant.
struct BinaryPacksBody {
  BinaryOp op;
  NarrowWalk starts;  // of the rows, in x and y
  PackedRows rows;
  bool x_is_constant, y_is_constant;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, T* out) const {
    constexpr int kCount = kPackOf<T>;
    const PackedRows::Place at = rows.Locate(i);
    const NarrowWalk::Offsets start = starts.At(at.row);
    const auto read = [&](const T* row, bool is_constant) {
      if (!is_constant) return Widened(LoadPack<kCount>(row + at.column, at.left));
      Pack<float, kCount> copies;
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) copies[k] = *row;
      return copies;
    };
    Pack<float, kCount> xs = read(x + start.first, x_is_constant);
    const Pack<float, kCount> ys = read(y + start.second, y_is_constant);
    const auto apply = [&](BinaryOp known) {
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) xs[k] = Apply(known, xs[k], ys[k]);
    };
    // Passing a constant lets the compiler drop the other operations from the loop.
    switch (op) {
      case BinaryOp::kAdd: apply(BinaryOp::kAdd); break;
      case BinaryOp::kSubtract: apply(BinaryOp::kSubtract); break;
      case BinaryOp::kMultiply: apply(BinaryOp::kMultiply); break;
      default: apply(BinaryOp::kDivide); break;
    }
    StorePack(Narrowed<T>(xs), out + at.row * rows.length() + at.column, at.left);
  }
};

// A work item is a pack of the tensor.
struct ActivatePacksBody {
  Activation activation;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out) const {
    const int first = static_cast<int>(i) * kPackOf<T>;
    const auto values = Widened(LoadPack<kPackOf<T>>(x + first, count - first));
    StorePack(Narrowed<T>(Activated(activation, values)), out + first, count - first);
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
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) each(k, places.at, values.at, values.at);
    StorePack(values, gradient + first, count - first);
  }
};

}  // namespace skiff::ops
