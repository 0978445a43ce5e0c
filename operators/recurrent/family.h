#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterLinearChainCrf(OpRegistry& ops);
void RegisterRaggedRecurrences(OpRegistry& ops);
void RegisterRecurrentUnits(OpRegistry& ops);
void RegisterRnn(OpRegistry& ops);
void RegisterViterbi(OpRegistry& ops);

inline void RegisterRecurrentFamily(OpRegistry& ops) {
  RegisterLinearChainCrf(ops);
  RegisterRaggedRecurrences(ops);
  RegisterRecurrentUnits(ops);
  RegisterRnn(ops);
  RegisterViterbi(ops);
}

}  // namespace skiff::ops
