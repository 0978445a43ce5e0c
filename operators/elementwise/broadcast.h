// Helpers for the broadcasting binary operators. The operand of lower rank starts at `axis` of the
// other, or is aligned to its last axis if `axis` is -1.

#pragma once

#include <string>
#include <utility>

#include "operators/common/walk.h"
#include "skiff/op_context.h"
#include "skiff/recipe.h"

namespace skiff::ops {

// Returns the two shapes, padded to the rank of the result.
std::pair<Shape, Shape> AlignedShapes(const Operand& x, const Operand& y, int64_t axis);

// For the shape rule: returns the result's metadata, with the type of `x`.
TensorMeta BroadcastMeta(const Operand& x, const Operand& y, int64_t axis);

// For the kernel: returns the walk over both operands.
Walk WalkOverBoth(const Operand& x, const Operand& y, int64_t axis);

// The terms of a gradient recipe. A gradient is computed at the size of the result, and then summed
// over the broadcast axes, as for an addition.
struct BinaryTerms {
  BinaryTerms(int64_t start, Recipe& r);

  // Applies elementwise_`name` with the operator's axis.
  Term Apply(const std::string& name, const Term& a, const Term& b) const;
  void Output(const Term& for_x, const Term& for_y, float y_sign = 1) const;

  Term x, y, d;
  int32_t axis;
};

}  // namespace skiff::ops
