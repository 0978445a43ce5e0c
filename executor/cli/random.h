// Made-up values. They depend on the seed and the variable's name alone, on every platform.

#pragma once

#include <cstdint>

#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff::cli {

// Floats are uniform in 0..1 and bytes in 0..255, like pixels. Other integers are 0 or 1, which are
// valid as indices.
LoDTensor RandomInput(const VarDesc& var, const Dims& dims, uint32_t seed);

// Sets each of the program's weights that `weights` lacks, to values under which activations
// neither overflow nor fade into denormals.
void FillAbsentWeights(const Program& program, Scope& weights, uint32_t seed);

}  // namespace skiff::cli
