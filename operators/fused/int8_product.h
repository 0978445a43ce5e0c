// The int8 kernel of quantized_conv and quantized_linear. A matrix product is a 1 × 1 convolution
// to it.

#pragma once

#include <optional>
#include <vector>

#include "operators/conv/conv.h"
#include "operators/cpu/levels.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// A float32 weight, as the element `output × output_stride + input × input_stride + tap`.
struct WeightView {
  const float* data;
  int64_t outputs, inputs, taps;
  int64_t output_stride, input_stride;
};

// The weights of each output are whole multiples of a step, from -128 to 127 times it, if they were
// quantised. Folding a scale into them keeps that so. Returns the steps, or null if there are none.
std::optional<std::vector<float>> FindWeightSteps(const WeightView& weight);

// `input_step` is the value of one level of the input. Null if the weight has no steps.
std::optional<LoDTensor> PackInt8(const WeightView& weight, float input_step);

// The input is channels-last and in float32, the filter is packed, and there is one group.
void EmitInt8Conv(Emitter& emit, const cpu::Levels& levels, const ConvGeometry& geometry,
                  const ConvOperands& operands);

}  // namespace skiff::ops
