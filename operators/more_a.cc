#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterEinsum(OpRegistry& ops);
void RegisterFlips(OpRegistry& ops);
void RegisterFolds(OpRegistry& ops);
void RegisterGathers(OpRegistry& ops);
void RegisterLinearAlgebra(OpRegistry& ops);
void RegisterLines(OpRegistry& ops);
void RegisterLogic(OpRegistry& ops);
void RegisterNonlinearities(OpRegistry& ops);
void RegisterOneHot(OpRegistry& ops);
void RegisterPairings(OpRegistry& ops);
void RegisterPatterns(OpRegistry& ops);
void RegisterScale(OpRegistry& ops);
void RegisterScatters(OpRegistry& ops);
void RegisterSelections(OpRegistry& ops);
void RegisterSetValue(OpRegistry& ops);
void RegisterSplits(OpRegistry& ops);
void RegisterTiles(OpRegistry& ops);

void RegisterMoreA(OpRegistry& ops) {
  RegisterEinsum(ops);
  RegisterFlips(ops);
  RegisterFolds(ops);
  RegisterGathers(ops);
  RegisterLinearAlgebra(ops);
  RegisterLines(ops);
  RegisterLogic(ops);
  RegisterNonlinearities(ops);
  RegisterOneHot(ops);
  RegisterPairings(ops);
  RegisterPatterns(ops);
  RegisterScale(ops);
  RegisterScatters(ops);
  RegisterSelections(ops);
  RegisterSetValue(ops);
  RegisterSplits(ops);
  RegisterTiles(ops);
}

}  // namespace skiff::ops
