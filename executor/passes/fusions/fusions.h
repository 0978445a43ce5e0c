// The rules that fuse operators, each in a file of its own. passes/optimize.cc applies them.

#pragma once

#include "executor/graph/rewriter.h"

namespace skiff::fusions {

// product × scale + shift, per channel  →  the product, with other weights and a bias
bool FoldAffine(Rewriter& rewriter);

// x × sigmoid(a x) or x × clamp(a x + b)  →  swish or hard_swish
bool FuseSelfGate(Rewriter& rewriter);

// product + residual  →  fused_conv or linear
bool FuseResidual(Rewriter& rewriter);

// activation(product)  →  fused_conv or linear
bool FuseActivation(Rewriter& rewriter);

// activation(product) × a + b  →  the product, with another activation
bool FuseScalarAffine(Rewriter& rewriter);

// x + x × gate  →  x × (gate + 1), with the 1 in the gate's activation
bool FuseGateShortcut(Rewriter& rewriter);

// squeeze(pad3d(unsqueeze(x)))  →  pad2d
bool FuseImagePad(Rewriter& rewriter);

// The rest are for the CPU's tuned kernels.

// quantize_linear, or dequantize_linear(quantize_linear(x))  →  round_to_levels
bool FuseRounding(Rewriter& rewriter);

// product(round_to_levels(x)), with a quantised weight  →  quantized_conv or quantized_linear
bool FuseQuantizedProduct(Rewriter& rewriter);

// transpose(softmax(q k × scale + mask) v)  →  attention
bool FuseAttention(Rewriter& rewriter);

// arg_max(transpose(x))  →  arg_max, along another axis
bool FuseArgMax(Rewriter& rewriter);

// depthwise(conv(x))  →  conv_depthwise
bool FuseConvDepthwise(Rewriter& rewriter);

// conv(x × gate)  →  gated_conv
bool FuseGatedConv(Rewriter& rewriter);

// arithmetic, activations, nearest upsampling and concatenation  →  fused_lines
bool FuseLines(Rewriter& rewriter);

}  // namespace skiff::fusions
