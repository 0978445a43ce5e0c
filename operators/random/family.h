// Random draws within a model. The two that fill weights are in operators/train.

#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterDrawsFromUniform(OpRegistry& ops);
void RegisterSamplers(OpRegistry& ops);

inline void RegisterRandomFamily(OpRegistry& ops) {
  RegisterDrawsFromUniform(ops);
  RegisterSamplers(ops);
}

}  // namespace skiff::ops
