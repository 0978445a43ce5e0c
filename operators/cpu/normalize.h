

#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

// These two handle one row of `count` floats. `out` may be `x`.
void Softmax(const float* x, float* out, int64_t count);

// `scale` and `bias` may be null.
void LayerNorm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
               int64_t count);

// Each array has one value per column.
struct ChannelFactors {
  const float *centre, *gain, *shift, *y_gain;
};

// out = (x - centre) × gain + shift + y × y_gain, on dense rows. `y` may be null, and `out` may be
// either input.
void MapChannels(const ChannelFactors& factors, const float* x, const float* y, float* out,
                 int64_t rows, int64_t columns);

}  // namespace skiff::ops::cpu
