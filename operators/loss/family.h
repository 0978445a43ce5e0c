#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAccuracy(OpRegistry& ops);
void RegisterCrossEntropies(OpRegistry& ops);
void RegisterHierarchicalSigmoid(OpRegistry& ops);
void RegisterHuberLosses(OpRegistry& ops);
void RegisterLikelihoods(OpRegistry& ops);
void RegisterSigmoidCrossEntropy(OpRegistry& ops);

inline void RegisterLossFamily(OpRegistry& ops) {
  RegisterAccuracy(ops);
  RegisterCrossEntropies(ops);
  RegisterHierarchicalSigmoid(ops);
  RegisterHuberLosses(ops);
  RegisterLikelihoods(ops);
  RegisterSigmoidCrossEntropy(ops);
}

}  // namespace skiff::ops
