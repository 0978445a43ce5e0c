#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterEinsum(OpRegistry& ops);
void RegisterKronAndCross(OpRegistry& ops);
void RegisterLinearAlgebra(OpRegistry& ops);
void RegisterMatMuls(OpRegistry& ops);
void RegisterProducts(OpRegistry& ops);

inline void RegisterMatMulFamily(OpRegistry& ops) {
  RegisterEinsum(ops);
  RegisterKronAndCross(ops);
  RegisterLinearAlgebra(ops);
  RegisterMatMuls(ops);
  RegisterProducts(ops);
}

}  // namespace skiff::ops
