#pragma once

#include <cstdint>

#include "operators/common/arithmetic.h"

namespace skiff::ops::cpu {

// Writes the index of the first maximum or minimum, or of the first NaN, for each of `count` lines
// from `x` on. They are a stretch as in common/lines.h, and have fewer than 2³¹ elements each.
void FindExtremes(const float* x, AroundAxis lines, int64_t count, bool largest, int32_t* indices);

}  // namespace skiff::ops::cpu
