#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterConcat(OpRegistry& ops);
void RegisterDerivedFills(OpRegistry& ops);
void RegisterDiagonals(OpRegistry& ops);
void RegisterFills(OpRegistry& ops);
void RegisterFlips(OpRegistry& ops);
void RegisterPatterns(OpRegistry& ops);
void RegisterReshapes(OpRegistry& ops);
void RegisterSetValue(OpRegistry& ops);
void RegisterSlice(OpRegistry& ops);
void RegisterSplits(OpRegistry& ops);
void RegisterTiles(OpRegistry& ops);
void RegisterTranspose(OpRegistry& ops);

inline void RegisterTensorFamily(OpRegistry& ops) {
  RegisterConcat(ops);
  RegisterDerivedFills(ops);
  RegisterDiagonals(ops);
  RegisterFills(ops);
  RegisterFlips(ops);
  RegisterPatterns(ops);
  RegisterReshapes(ops);
  RegisterSetValue(ops);
  RegisterSlice(ops);
  RegisterSplits(ops);
  RegisterTiles(ops);
  RegisterTranspose(ops);
}

}  // namespace skiff::ops
