#pragma once

#include "operators/conv/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The reference and the float32 kernel of the gradient operators. `g` is the forward geometry.
// With `uses_library`, the reference computes only what a GPU's library declines.
void EmitConvGrad(Emitter& emit, const ConvGeometry& g, bool transposed, bool uses_library);
void EmitFastConvGrad(Emitter& emit, ConvGeometry g, bool transposed);

// For a convolution that is not transposed, with both images channels-last.
void EmitFastFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                        const Operand& cotangent, const Operand& gradient);

}  // namespace skiff::ops
