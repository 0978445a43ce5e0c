#pragma once

#include <cstdint>

#include "operators/cpu/elementwise.h"

namespace skiff::ops::cpu {

// x where it is positive, and slope × x elsewhere, on dense rows. `out` may be `x`.
void Prelu(const float* x, const Rows& slopes, float* out, int64_t rows, int64_t columns);

}  // namespace skiff::ops::cpu
