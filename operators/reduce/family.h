#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterDistances(OpRegistry& ops);
void RegisterExtremesAndNorms(OpRegistry& ops);
void RegisterAlongAxis(OpRegistry& ops);
void RegisterReductions(OpRegistry& ops);
void RegisterScans(OpRegistry& ops);

inline void RegisterReduceFamily(OpRegistry& ops) {
  RegisterDistances(ops);
  RegisterExtremesAndNorms(ops);
  RegisterAlongAxis(ops);
  RegisterReductions(ops);
  RegisterScans(ops);
}

}  // namespace skiff::ops
