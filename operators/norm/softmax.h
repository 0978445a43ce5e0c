#pragma once

#include "operators/common/arithmetic.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Emits the tuned CPU softmax. `out` may alias `x`. Returns false and emits nothing unless `x` is
// float32 and the axis is the last.
bool TryFastSoftmax(Emitter& emit, AroundAxis lines, const Operand& x, const Operand& out);

}  // namespace skiff::ops
