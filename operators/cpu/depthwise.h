#pragma once

#include "operators/common/arithmetic.h"
#include "operators/common/image.h"
#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

// Some output rows of a depthwise convolution.
struct DepthwiseSource {
  const float* image;  // one NHWC image with the extents of `in`
  Image in;
  Window y, x;
  const float* filter;  // [taps, channels]
  Interval rows;        // of the output
  int64_t width;        // of the output
};

// The rows of `out` are the pixels, from the first of `source.rows` on.
void DepthwiseRows(const DepthwiseSource& source, const Destination& out);

}  // namespace skiff::ops::cpu
