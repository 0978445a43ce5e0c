// The operators that Paddle's own passes leave in a model that was saved after them. Each is a
// recipe, which skiff's passes then fuse in their own way.

#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterOptimizedElementwise(OpRegistry& ops);
void RegisterOptimizedProducts(OpRegistry& ops);

inline void RegisterOptimizedFamily(OpRegistry& ops) {
  RegisterOptimizedElementwise(ops);
  RegisterOptimizedProducts(ops);
}

}  // namespace skiff::ops
