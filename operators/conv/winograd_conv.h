#pragma once

#include "operators/conv/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// With fewer channels either way, Winograd's transforms take longer than they save.
inline constexpr int64_t kWinogradMinChannels = 16;

// Whether Winograd applies, with enough pixels to pay for transforming the filter in every run.
bool RepaysWinograd(const ConvGeometry& g);

// The gradient of the filter, from channels-last images. The result is [taps, inputs, outputs].
Operand EmitWinogradFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                               const Operand& cotangent);

}  // namespace skiff::ops
