#pragma once

#include "operators/cpu/gemm/layout.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Out = softmax(scale × Q K + Mask) V, where each operand may be stored with its axes in another
// order. An order is that of the transposition which gives the operand of the formula, or for Out,
// of the one that is applied to the result.
struct Attention {
  float scale = 1;
  Dims q_order{0, 1, 2, 3};    // gives [batch, heads, queries, depth]
  Dims k_order{0, 1, 2, 3};    // gives [batch, heads, depth, keys]
  Dims v_order{0, 1, 2, 3};    // gives [batch, heads, keys, width]
  Dims out_order{0, 1, 2, 3};  // takes [batch, heads, queries, width]
};

// The CPU's tuned kernel. It declines the rare orders and masks that it cannot read in place.
TunedMethod<Attention> AttentionMethod(PanelType type);

}  // namespace skiff::ops
