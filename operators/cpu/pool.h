#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

// A rectangle within an NHWC image.
struct Pixels {
  const float* corner;
  int64_t rows, columns;
  int64_t row_stride;
  int64_t channels;
};

// Rectangles of one size, each `step` floats after the one before.
struct PoolWindows {
  Pixels first;
  int64_t count = 1, step = 0;
};

// These two write one pixel for each window. The maximum of an empty one is the lowest float.
void SumPixels(const PoolWindows& windows, float scale, float* out);
void MaxPixels(const PoolWindows& windows, bool skips_nan, float* out);

// The gradients of the two functions above. They add to `gradient`, which has the layout of
// `pixels`. For a sum, each pixel gets its share of the cotangent. For a maximum, the first maximal
// pixel gets all of it, unless the maximum is NaN.
void AddToPixels(const Pixels& pixels, const float* cotangent, float scale, float* gradient);
void AddToMaxPixels(const Pixels& pixels, const float* cotangent, float* gradient);

}  // namespace skiff::ops::cpu
