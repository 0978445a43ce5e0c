#pragma once

#include "operators/common/arithmetic.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The tuned CPU softmax of `x`, whose `out` may be its memory. Returns false, having emitted
// nothing, unless it is float32 and the axis is the last.
bool TryFastSoftmax(Emitter& emit, AroundAxis lines, const Operand& x, const Operand& out);

}  // namespace skiff::ops
