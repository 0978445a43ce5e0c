// The attribute structs of the fused products, which the passes fill in.

#pragma once

#include "operators/conv/conv.h"
#include "operators/fused/epilogue.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {

// fused_conv and fused_conv_transpose.
struct FusedConv : Fusion {
  Conv conv{};
};

struct Linear : Fusion {
  MatMul matmul{};
};

void InferLinear(const Linear& attrs, InferContext& ctx);

struct ConvDepthwise {
  FusedConv head{}, depthwise{};
};

struct GatedConv {
  FusedConv fused{};
};

// For the recipes of the operators that contain a fused_conv.
Term ApplyFusedConv(const FusedConv& attrs, const Term& input, const Term& filter, const Term& bias,
                    const Term& residual = {});

}  // namespace skiff::ops
