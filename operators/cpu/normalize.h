// Each handles one row of `count` floats. `out` may be `x`.

#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

void Softmax(const float* x, float* out, int64_t count);

// `scale` and `bias` may be null.
void LayerNorm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
               int64_t count);

}  // namespace skiff::ops::cpu
