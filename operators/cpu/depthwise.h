#pragma once

#include "operators/common/image.h"
#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

// One output row of a depthwise convolution.
struct DepthwiseSource {
  const float* image;  // one NHWC image with the extents of `in`
  Image in;
  Window y, x;
  const float* filter;  // [taps, channels]
  int64_t row;          // of the output
  int64_t width;        // of the output
};

// The rows of `out` are the pixels.
void DepthwiseRow(const DepthwiseSource& source, const Destination& out);

}  // namespace skiff::ops::cpu
