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

// Both write a value for each channel. The maximum of no pixel is the lowest float.
void SumPixels(const Pixels& pixels, float scale, float* out);
void MaxPixels(const Pixels& pixels, bool skips_nan, float* out);

// Their gradients. Both add to the pixels of `gradient`, which lie as those of `pixels` do: each
// pixel gets its share of the cotangent, or the first maximum gets all of it, unless it is NaN.
void AddToPixels(const Pixels& pixels, const float* cotangent, float scale, float* gradient);
void AddToMaxPixels(const Pixels& pixels, const float* cotangent, float* gradient);

}  // namespace skiff::ops::cpu
