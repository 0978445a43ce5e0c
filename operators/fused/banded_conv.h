#pragma once

#include "operators/conv/fast_conv.h"

namespace skiff::ops {

// A convolution by `kGemmConv`, and a depthwise one of its result. Both are channels-last, with
// packed filters. The result in between never has memory, so the output of `head` and the
// input of `depthwise` are not used.
void EmitBandedConv(Emitter& emit, const ConvGeometry& head_geometry, const ConvOperands& head,
                    const ConvGeometry& geometry, const ConvOperands& depthwise);

}  // namespace skiff::ops
