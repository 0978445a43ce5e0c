// What deformable convolutions share with their gradients.

#pragma once

#include "operators/conv/deformable_bodies.h"
#include "operators/matmul/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

struct DeformableConv {
  bool has_mask = false;
  Dims strides{}, paddings{}, dilations{};
  int64_t groups = 1, deformable_groups = 1;
};

Operand MaskOf(const DeformableConv& attrs, const OpContext& ctx);
DeformedTaps TapsOf(const DeformableConv& attrs, const OpContext& ctx);

// Memory for the windows, and the step that samples them.
Operand EmitWindowScratch(Emitter& emit);
void EmitDeformedWindows(const DeformableConv& attrs, Emitter& emit, const Operand& windows);

// Output = Filter × windows, for each group of each image.
MatMulBody FilterProductOf(const DeformableConv& attrs, const OpContext& ctx);

void EmitDeformableConvGrad(const DeformableConv& attrs, Emitter& emit, bool tuned);

}  // namespace skiff::ops
