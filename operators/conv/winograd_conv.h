#pragma once

#include "operators/conv/conv.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Whether a constant filter of that shape should be packed for Winograd's method.
bool SuitsWinograd(const Conv& attrs, const Dims& filter);

// Whether Winograd applies, with enough pixels to pay for transforming the filter in every run.
bool RepaysWinograd(const ConvGeometry& g);

// The gradient of the filter, from channels-last images. The result is [taps, inputs, outputs].
Operand EmitWinogradFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                               const Operand& cotangent);

}  // namespace skiff::ops
