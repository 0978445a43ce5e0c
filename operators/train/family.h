#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAdaptiveUpdates(OpRegistry& ops);
void RegisterBookkeeping(OpRegistry& ops);
void RegisterCollectives(OpRegistry& ops);
void RegisterMetrics(OpRegistry& ops);
void RegisterRandom(OpRegistry& ops);
void RegisterUpdates(OpRegistry& ops);
void RegisterVectorNorms(OpRegistry& ops);

inline void RegisterTrainFamily(OpRegistry& ops) {
  RegisterAdaptiveUpdates(ops);
  RegisterBookkeeping(ops);
  RegisterCollectives(ops);
  RegisterMetrics(ops);
  RegisterRandom(ops);
  RegisterUpdates(ops);
  RegisterVectorNorms(ops);
}

}  // namespace skiff::ops
