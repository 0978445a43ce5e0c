#pragma once

#include "operators/conv/fast_conv.h"

namespace skiff::ops {

// A convolution by `kGemmConv`, and a depthwise one of its result. Both are channels-last, with
// packed filters. `head` has no output, and `depthwise` no input.
void EmitBandedConv(Emitter& emit, const ConvGeometry& head_geometry, const ConvOperands& head,
                    const ConvGeometry& geometry, const ConvOperands& depthwise);

}  // namespace skiff::ops
