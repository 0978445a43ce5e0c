// The tuned pooling, for float32 with channels last.

#pragma once

#include "operators/image/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

void EmitFastPool(Emitter& emit, const PoolBody& body, const Operand& x, const Operand& out);
void EmitFastPoolGrad(Emitter& emit, const PoolBody& body, const Operand& x,
                      const Operand& cotangent, const Operand& gradient);

}  // namespace skiff::ops
