#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterControlFlow(OpRegistry& ops);
void RegisterControlGradients(OpRegistry& ops);

inline void RegisterControlFamily(OpRegistry& ops) {
  RegisterControlFlow(ops);
  RegisterControlGradients(ops);
}

}  // namespace skiff::ops
