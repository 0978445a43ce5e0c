#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterGathers(OpRegistry& ops);
void RegisterLines(OpRegistry& ops);
void RegisterLogic(OpRegistry& ops);
void RegisterOneHot(OpRegistry& ops);
void RegisterPatterns(OpRegistry& ops);
void RegisterScatters(OpRegistry& ops);
void RegisterSetValue(OpRegistry& ops);
void RegisterSplits(OpRegistry& ops);

void RegisterMoreA(OpRegistry& ops) {
  RegisterGathers(ops);
  RegisterLines(ops);
  RegisterLogic(ops);
  RegisterOneHot(ops);
  RegisterPatterns(ops);
  RegisterScatters(ops);
  RegisterSetValue(ops);
  RegisterSplits(ops);
}

}  // namespace skiff::ops
