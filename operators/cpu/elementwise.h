#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "operators/common/activation.h"
#include "operators/common/binary_op.h"

namespace skiff::ops::cpu {

// `out` may be `x`.
void Activate(const Activation& activation, const float* x, float* out, int64_t count);

// out[i] = cotangent[i] × slope.At(at[i]). `out` may be either input.
void ApplySlope(const PiecewiseSlope& slope, const float* at, const float* cotangent, float* out,
                int64_t count);

// Applies an activation in place to rows that a kernel has stored, unless it is one that the kernel
// has applied in registers.
inline void FinishActivation(const Activation& activation, float* data, int64_t stride,
                             int64_t rows, int64_t columns) {
  if (activation.IsClamped()) return;
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; ++row) {
    Activate(activation, data + row * stride, data + row * stride, columns);
  }
}

struct Rows {
  const float* data = nullptr;
  int64_t stride = 0;
  bool uniform = false;  // Whether one value is broadcast along each row.
};

// Adds, subtracts, multiplies or divides. `out` is dense, and may alias an operand that is dense.
void Combine(BinaryOp op, const Rows& x, const Rows& y, float* out, int64_t rows, int64_t columns);

// The weight that marks a row as excluded from a sum, even if the row holds NaN or an infinity.
// Adding any weight to it, including 0, gives that weight.
inline constexpr float kGap = -0.0f;
inline bool IsGap(float weight) {
  return std::bit_cast<uint32_t>(weight) == std::bit_cast<uint32_t>(kGap);
}

// out[i] = Σ over k of weights[k] × rows[k × stride + i], for i below `count`. It skips rows whose
// weight is `kGap`.
void WeightedSum(const float* rows, int64_t stride, std::span<const float> weights, float* out,
                 int64_t count);

}  // namespace skiff::ops::cpu
