#pragma once

#include "operators/conv/bodies.h"
#include "operators/cpu/destination.h"
#include "skiff/threads.h"

namespace skiff::ops {

// The work of `kDepthwiseConv`. The rows of `out` are the pixels.
void ConvolveDepthwise(Threads& threads, const ConvGeometry& g, const float* input,
                       const float* filter, const cpu::Destination& out);

}  // namespace skiff::ops
