#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterControlFlow(OpRegistry& ops);

inline void RegisterControlFamily(OpRegistry& ops) { RegisterControlFlow(ops); }

}  // namespace skiff::ops
