// Padding a channels-last input, so that a kernel can read its windows without testing bounds.

#pragma once

#include "operators/conv/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The extents that hold every window whole.
Image PaddedImage(const ConvGeometry& g);

// A padded copy of `input`, or itself if it needs no padding.
Operand EmitPadded(Emitter& emit, const ConvGeometry& g, const Image& padded, const Operand& input);

}  // namespace skiff::ops
