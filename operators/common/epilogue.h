#pragma once

#include "operators/common/activation.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The attributes of an epilogue. Only passes set them.
struct Fusion {
  Activation activation{};
  bool residual_is_left = false;  // of the addition, whose LoD comes from the left first
};

// What the passes may merge into a convolution or a matrix product:
//
//   output = activation(product + Bias + ResidualData)
//
// The residual has the product's rank. Sizes are unknown when it is merged, so it may yet turn out
// to broadcast.
class Epilogue {
 public:
  // For the rule: the meta of the output.
  static TensorMeta Infer(const OpContext& ctx, TensorMeta product, const Fusion& fusion);

  Epilogue(Emitter& emit, const Operand& output, const Dims& product, const Fusion& fusion);

  // Where the product and its bias go.
  const Operand& product() const { return product_; }

  // Hands the rest to a kernel that applies it before it stores. Both parts come back empty if the
  // residual broadcasts, or if there is one and `with_residual` is false.
  struct Fused {
    Operand residual;
    Activation activation;
  };
  Fused Take(bool with_residual = true);

  // Emits whatever was not taken, as steps of their own.
  void Finish() const;

 private:
  Emitter& emit_;
  const Operand& output_;
  Operand product_;
  Fused rest_;
};

}  // namespace skiff::ops
