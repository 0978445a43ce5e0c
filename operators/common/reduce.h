// Sums over axes, which are the adjoints of broadcasts.

#pragma once

#include "skiff/emitter.h"

namespace skiff::ops {

// From a dense array of `from` to one of `to`, whose every extent is the same or 1.
struct Reduction {
  Dims from, to;
  double scale = 1;
};

// Both write all of `out`, even if `x` is empty. The order of additions depends on the shapes
// alone.
void EmitSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);
// For what is not float32, or empty, this is the reference.
void EmitFastSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out);

}  // namespace skiff::ops
