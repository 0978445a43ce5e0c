#include "operators/common/epilogue.h"

#include <utility>

#include "framework/check.h"
#include "operators/common/walk.h"
#include "operators/elementwise/binary.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

TensorMeta Epilogue::Infer(const OpContext& ctx, TensorMeta product, const Fusion& fusion) {
  const Operand& residual = ctx.In("ResidualData");
  if (!residual) return product;
  const std::optional<Shape> sum = Broadcast(product.shape, residual.shape);
  Require(sum.has_value(), "{} has the shape {}, which cannot be added to {}", residual,
          residual.shape, product.shape);
  const Shape shape = sum.value_or(Shape{});
  return {product.dtype, shape,
          fusion.residual_is_left ? FirstLoD(shape, residual.lod, product.lod)
                                  : FirstLoD(shape, product.lod, residual.lod)};
}

Epilogue::Epilogue(Emitter& emit, const Operand& output, const Dims& product, const Fusion& fusion)
    : emit_(emit),
      output_(output),
      product_(product == output.sizes() ? output : emit.Scratch(output.dtype, product)),
      rest_{emit.In("ResidualData"), fusion.activation} {}

Epilogue::Fused Epilogue::Take(bool with_residual) {
  if (rest_.residual && !(with_residual && rest_.residual.shape == product_.shape)) return {};
  return std::exchange(rest_, {});
}

void Epilogue::Finish() const {
  const int64_t count = output_.numel();
  if (rest_.residual) {
    const Walk walk = BroadcastWalk(product_.sizes(), rest_.residual.sizes());
    emit_.Map(kFloats, count, BinaryBody{BinaryOp::kAdd, walk}, product_, rest_.residual, output_);
  }
  if (!rest_.activation.IsIdentity()) {
    emit_.Map(Types<float>{}, count, UnaryBody<Activation>{rest_.activation}, output_, output_);
  }
}

}  // namespace skiff::ops
