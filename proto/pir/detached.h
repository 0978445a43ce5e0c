#pragma once

#include "proto/pir/syntax.h"

namespace skiff::pir {

// Marks as frozen the weights that the author cut off from every output, by `detach`, `no_grad` or
// a result's `stop_gradient`. It does nothing if an output is cut off itself, as all are in a
// model that was traced under `no_grad`.
void FreezeDetachedWeights(Block& program);

}  // namespace skiff::pir
