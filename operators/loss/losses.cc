#include "operators/families.h"

namespace skiff::ops {

void RegisterAccuracy(OpRegistry& ops);
void RegisterCrossEntropies(OpRegistry& ops);
void RegisterHuberLosses(OpRegistry& ops);
void RegisterLookupTable(OpRegistry& ops);
void RegisterPrRoiPool(OpRegistry& ops);
void RegisterSigmoidCrossEntropy(OpRegistry& ops);
void RegisterTopK(OpRegistry& ops);

void RegisterLosses(OpRegistry& ops) {
  RegisterAccuracy(ops);
  RegisterCrossEntropies(ops);
  RegisterHuberLosses(ops);
  RegisterLookupTable(ops);
  RegisterPrRoiPool(ops);
  RegisterSigmoidCrossEntropy(ops);
  RegisterTopK(ops);
}

}  // namespace skiff::ops
