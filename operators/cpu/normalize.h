

#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

// Of each of `rows` dense rows. `out` may be `x`, in all three functions.
void SoftmaxOfRows(const float* x, float* out, int64_t rows, int64_t count);

// Of each of `columns` neighbouring columns, which have `count` elements that are `stride` apart.
void SoftmaxOfColumns(const float* x, float* out, int64_t columns, int64_t count, int64_t stride);

// Of one row. `scale` and `bias` may be null.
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
