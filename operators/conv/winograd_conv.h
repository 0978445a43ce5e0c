#pragma once

#include "operators/conv/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// With fewer channels either way, Winograd's transforms take longer than they save.
inline constexpr int64_t kWinogradLeastChannels = 16;

// Whether Winograd applies, with enough pixels to pay for transforming the filter in every run.
bool RepaysWinograd(const ConvGeometry& g);

// From channels-last images. The result is [taps, inputs, outputs].
Operand EmitWinogradFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                               const Operand& cotangent);

}  // namespace skiff::ops
