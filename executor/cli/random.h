// Random inputs and weights. The values depend only on the seed and the variable's name, and are
// the same on every platform.

#pragma once

#include <cstdint>

#include "memory_limit.h"
#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff::cli {

// The options for the tensors that a command creates itself.
struct ValueOptions {
  uint32_t seed = 0;
  MemoryLimit limit{};
};

// Floats are uniform in 0..1 and bytes in 0..255, like pixels. Other integers are 0 or 1, which are
// valid as indices.
LoDTensor RandomInput(const VarDesc& var, const Dims& dims, const ValueOptions& options);

// Adds random values for each of the program's weights that `weights` lacks. They are scaled so
// that activations neither overflow nor shrink into denormals.
void FillAbsentWeights(const Program& program, Scope& weights, const ValueOptions& options);

}  // namespace skiff::cli
