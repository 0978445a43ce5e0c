// The operators that the passes make out of several of Paddle's. Each has a recipe that defines it,
// and tuned methods in place of a reference kernel. They are no part of `BuiltinOps()`, so no saved
// program holds one, and they may change in any release.

#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAttention(OpRegistry& ops);
void RegisterConvDepthwise(OpRegistry& ops);
void RegisterFusedConv(OpRegistry& ops);
void RegisterGatedConv(OpRegistry& ops);
void RegisterLinear(OpRegistry& ops);
void RegisterQuantized(OpRegistry& ops);

// `BuiltinOps()` and the fused operators. It is exported for the tests.
[[gnu::visibility("default")]] const OpRegistry& LoweredOps();

}  // namespace skiff::ops
