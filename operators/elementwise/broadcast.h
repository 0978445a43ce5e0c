// What the operators that pair the elements of two operands share. The operand of lower rank starts
// at `axis`, or ends with the other if that is -1.

#pragma once

#include <string>
#include <utility>

#include "operators/common/walk.h"
#include "skiff/op_context.h"
#include "skiff/recipe.h"

namespace skiff::ops {

// The two shapes, at the rank of the result.
std::pair<Shape, Shape> AlignedShapes(const Operand& x, const Operand& y, int64_t axis);

// For the rule: the result, with the type of `x`.
TensorMeta BroadcastMeta(const Operand& x, const Operand& y, int64_t axis);

// For the kernel.
Walk WalkOverBoth(const Operand& x, const Operand& y, int64_t axis);

// For gradients, which are worked out at the size of the result and then summed as an addition's.
struct BinaryTerms {
  BinaryTerms(int64_t start, Recipe& r);

  // elementwise_`name`, with the operator's axis.
  Term Apply(const std::string& name, const Term& a, const Term& b) const;
  void Output(const Term& for_x, const Term& for_y, float y_sign = 1) const;

  Term x, y, d;
  int32_t axis;
};

}  // namespace skiff::ops
