#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

struct Sampling {
  int64_t channels, height, width;  // of the image, which has at most 2²⁴ pixels
  int64_t points;                   // in each plane of the output
  bool align_corners;
  bool clamp;  // to the border; otherwise pixels off the image are zero
};

// Samples a CHW image at `count` (x, y) pairs.
void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count);

}  // namespace skiff::ops::cpu
