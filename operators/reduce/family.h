#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterExtremesAndNorms(OpRegistry& ops);
void RegisterAlongAxis(OpRegistry& ops);
void RegisterReductions(OpRegistry& ops);

inline void RegisterReduceFamily(OpRegistry& ops) {
  RegisterExtremesAndNorms(ops);
  RegisterAlongAxis(ops);
  RegisterReductions(ops);
}

}  // namespace skiff::ops
