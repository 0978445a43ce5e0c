// The operators that the passes make of a quantised model.

#pragma once

#include "operators/elementwise/quantize.h"
#include "operators/fused/attrs.h"
#include "operators/fused/int8_product.h"

namespace skiff::ops {

// round_to_levels: quantize_linear by one constant scale, and then a multiplication by `step`.
struct RoundToLevels {
  float scale = 1;
  int64_t qmax = 127;
  int64_t round_type = 0;
  float step = 1;
};

// A fused product, of what round_to_levels makes of its input.
struct QuantizedConv {
  FusedConv fused{};
  RoundToLevels input{};
};

struct QuantizedLinear {
  Linear fused{};
  RoundToLevels input{};
};

WeightView ViewOfFilter(const LoDTensor& filter);
WeightView ViewOfMatrix(const MatMul& attrs, const LoDTensor& y);

}  // namespace skiff::ops
