// What the fused convolutions and matrix products have in common:
//
//   Out = activation(product + Bias + ResidualData)
//
// The residual has the product's rank. Extents are unknown when it is fused, so it may yet turn out
// to broadcast, or to make the product do so.

#pragma once

#include <functional>
#include <vector>

#include "operators/common/epilogue.h"
#include "operators/fused/family.h"

namespace skiff::ops {

// The base of such an operator's attribute struct.
struct Fusion {
  Activation activation{};
  bool residual_is_left = false;  // of the addition, whose LoD comes from the left operand first
};

// The rule's result, given the product's.
TensorMeta EpilogueResult(const Fusion& fusion, const OpContext& ctx, TensorMeta product);

// The recipe's result, given the product with its bias.
Term ApplyEpilogue(const Fusion& fusion, const Term& product);

// Calls `kernel` with where it is to store the product, and with as much of the epilogue as it can
// apply. What is left becomes steps of its own. Returns false if the kernel declines.
bool EmitWithEpilogue(const Fusion& fusion, Emitter& emit, const Shape& product, bool adds_residual,
                      const std::function<bool(const Operand& out, const Epilogue&)>& kernel);

// Declares the attributes of an `Activation`.
const OpDef& ActivationAttrs();

// Declares the slots and attributes of the epilogue, and the output.
template <typename Attrs>
OpDefiner<Attrs> WithEpilogue(OpDefiner<Attrs> op) {
  return op.Types(kFloatsAndHalf)
      .In("Bias", {.rank = 1, .optional = true})
      .In("ResidualData", kOptional)
      .Out("Out")
      .template AttrsOf<Activation>(ActivationAttrs(), &Attrs::activation)
      .template Attr<bool>("residual_is_left", &Attrs::residual_is_left, false);
}

// The kernels apply an activation in float32, so float64 is left to the recipe.
template <typename Attrs>
std::vector<TunedMethod<Attrs>> ExceptForFloat64(std::vector<TunedMethod<Attrs>> methods) {
  for (TunedMethod<Attrs>& method : methods) {
    method.suits = [suits = method.suits](const Attrs& attrs, const TensorMeta& weight) {
      return weight.dtype != DType::kFloat64 && (!suits || suits(attrs, weight));
    };
  }
  return methods;
}

}  // namespace skiff::ops
