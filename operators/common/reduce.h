// Sums over axes, which are the adjoints of broadcasts.

#pragma once

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Reduces a dense array of shape `from` to shape `to`. Each extent of `to` is unchanged or 1.
struct Reduction {
  Dims from, to;
  double scale = 1;
};

// Returns a walk with the source's strides over the reduced axes, or over the kept axes if
// `reduced` is false.
Walk WalkOverReduction(const Reduction& reduction, bool reduced);

// `EmitSum` and `EmitFastSum` write all of `out`, even if `x` is empty. The order of the additions
// depends only on the shapes.
void EmitSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);
// Emits the tuned sum for the plan's device. It falls back to the reference kernel for empty
// tensors, for integers, and on the CPU for all types but float32. On a GPU, `x` and `out` may have
// different float types.
void EmitFastSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);

// A tensor from which an optional centre, with one value per channel, is subtracted.
struct Centred {
  Operand data;
  Operand centre{};
};

// out = scale × Σ x × y, for each channel. Neither may be empty.
void EmitGpuProducts(Emitter& emit, AroundAxis channels, const Centred& x, const Centred& y,
                     double scale, const Operand& out);

}  // namespace skiff::ops
