// Sums over axes, which are the adjoints of broadcasts.

#pragma once

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// From a dense array of `from` to one of `to`, whose every extent is the same or 1.
struct Reduction {
  Dims from, to;
  double scale = 1;
};

// The axes that are reduced, or else those that are kept, as the source steps through them.
Walk WalkOverReduction(const Reduction& reduction, bool reduced);

// Both write all of `out`, even if `x` is empty. The order of additions depends on the shapes
// alone.
void EmitSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);
// Tuned for the CPU or the GPU, whichever the plan is for. It is the reference for what is empty,
// for integers, and on the CPU for all but float32. On a GPU, the two float types may differ.
void EmitFastSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);

// A tensor, less a value for each channel if there is a centre.
struct Centred {
  Operand data;
  Operand centre{};
};

// out = scale × Σ x × y, for each channel. Neither may be empty.
void EmitGpuProducts(Emitter& emit, AroundAxis channels, const Centred& x, const Centred& y,
                     double scale, const Operand& out);

}  // namespace skiff::ops
