#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

struct Sampling {
  int64_t channels, height, width;  // of the image, which is from 2 × 2 up to 2²⁴ pixels
  int64_t points;                   // in each plane of the output
  bool align_corners;
  bool clamp;  // to the border; otherwise pixels off the image are zero
};

// Samples a CHW image at `count` (x, y) pairs.
void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count);

// Computes the gradient with respect to those (x, y) pairs.
void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count);

inline constexpr int64_t kSampleGroup = 4;

// Computes the gradient with respect to an image of at most `kSampleGroup` channels. `sums` is
// scratch memory with that many floats per pixel.
void SampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out, float* sums,
                     float* d_image);

}  // namespace skiff::ops::cpu
