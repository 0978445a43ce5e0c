#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterCollectives(OpRegistry& ops);
void RegisterRandom(OpRegistry& ops);
void RegisterUpdates(OpRegistry& ops);
void RegisterVectorNorms(OpRegistry& ops);

inline void RegisterTrainFamily(OpRegistry& ops) {
  RegisterCollectives(ops);
  RegisterRandom(ops);
  RegisterUpdates(ops);
  RegisterVectorNorms(ops);
}

}  // namespace skiff::ops
