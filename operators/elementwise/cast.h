#pragma once

#include "skiff/emitter.h"

namespace skiff::ops {

// Writes the elements of `x` to `out`, as `cast` does.
void EmitConversion(Emitter& emit, const Operand& x, const Operand& out);

// `x` if it is absent or has the type already, and otherwise a conversion in scratch memory.
Operand Converted(Emitter& emit, const Operand& x, DType dtype);

}  // namespace skiff::ops
