#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterActivations(OpRegistry& ops);
void RegisterBinaries(OpRegistry& ops);
void RegisterCast(OpRegistry& ops);
void RegisterCloseness(OpRegistry& ops);
void RegisterDropout(OpRegistry& ops);
void RegisterFakeQuantizers(OpRegistry& ops);
void RegisterFormulas(OpRegistry& ops);
void RegisterLogic(OpRegistry& ops);
void RegisterMath(OpRegistry& ops);
void RegisterNonlinearities(OpRegistry& ops);
void RegisterPairings(OpRegistry& ops);
void RegisterQuantizers(OpRegistry& ops);
void RegisterScale(OpRegistry& ops);
void RegisterSum(OpRegistry& ops);

inline void RegisterElementwiseFamily(OpRegistry& ops) {
  RegisterActivations(ops);
  RegisterBinaries(ops);
  RegisterCast(ops);
  RegisterCloseness(ops);
  RegisterDropout(ops);
  RegisterFakeQuantizers(ops);
  RegisterFormulas(ops);
  RegisterLogic(ops);
  RegisterMath(ops);
  RegisterNonlinearities(ops);
  RegisterPairings(ops);
  RegisterQuantizers(ops);
  RegisterScale(ops);
  RegisterSum(ops);
}

}  // namespace skiff::ops
