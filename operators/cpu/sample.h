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

// The gradient for those pairs.
void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count);

// Adds the gradient for the image to `d_image`, in the order of all the points.
void AddSampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out,
                        float* d_image);

}  // namespace skiff::ops::cpu
