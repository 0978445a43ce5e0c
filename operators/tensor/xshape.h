#pragma once

#include "skiff/op_context.h"

namespace skiff::ops {

// XShape has no elements. It hands the shape of X, after a leading 0, to the gradient operator.
inline void OutputXShape(InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape shape = x.shape;
  shape.insert(shape.begin(), 0);
  ctx.Output("XShape", {x.dtype, shape});
}

}  // namespace skiff::ops
