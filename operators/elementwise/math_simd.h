#pragma once

#include <cstdint>

#include "operators/elementwise/math_bodies.h"

namespace skiff::ops::cpu {

// Whether `Evaluate` takes the function.
bool IsTuned(const Math& math);

// `out` may be `x`.
void Evaluate(const Math& math, const float* x, float* out, int64_t count);

}  // namespace skiff::ops::cpu
