#pragma once

#include "skiff/emitter.h"

namespace skiff::ops {

struct Cast {
  int64_t out_dtype;
};

// Writes the elements of `x` to `out`, of another type, as `cast` does. A type that is not
// among `kAllTypes` converts only to and from its `WideType`.
void EmitConversion(Emitter& emit, const Operand& x, const Operand& out);

// Returns `x` if it is absent or already has the type, and otherwise a converted scratch copy.
Operand Converted(Emitter& emit, const Operand& x, DType dtype);

}  // namespace skiff::ops
