#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterGathers(OpRegistry& ops);
void RegisterIndexPut(OpRegistry& ops);
void RegisterLookupTable(OpRegistry& ops);
void RegisterOneHot(OpRegistry& ops);
void RegisterScatters(OpRegistry& ops);
void RegisterSegmentPool(OpRegistry& ops);
void RegisterSelections(OpRegistry& ops);
void RegisterTopK(OpRegistry& ops);

inline void RegisterIndexFamily(OpRegistry& ops) {
  RegisterGathers(ops);
  RegisterIndexPut(ops);
  RegisterLookupTable(ops);
  RegisterOneHot(ops);
  RegisterScatters(ops);
  RegisterSegmentPool(ops);
  RegisterSelections(ops);
  RegisterTopK(ops);
}

}  // namespace skiff::ops
