#pragma once

#include "operators/common/arithmetic.h"
#include "operators/common/image.h"
#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

// The inputs for computing a range of output rows of a depthwise convolution.
struct DepthwiseSource {
  const float* image;  // one NHWC image with the extents of `in`
  Image in;
  Window y, x;
  const float* filter;  // [taps, channels]
  Interval rows;        // of the output
  int64_t width;        // of the output
};

// Each row of `out` is one pixel, starting with the first pixel of `source.rows`.
void DepthwiseRows(const DepthwiseSource& source, const Destination& out);

}  // namespace skiff::ops::cpu
