#include "operators/fused/epilogue.h"

#include "operators/common/pack.h"
#include "operators/common/walk.h"
#include "operators/elementwise/binary.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {
namespace {

using Form = Activation::Form;

Term ApplyActivation(const Activation& f, const Term& x) {
  const auto z = [&] { return x.Then("scale", {{"scale", f.slope}, {"bias", f.offset}}); };
  const auto clamp = [&] { return z().Then("brelu", {{"t_min", f.low}, {"t_max", f.high}}); };
  switch (f.form) {
    case Form::kIdentity: return x;
    case Form::kRelu: return x.Then("relu");
    case Form::kClamp: return clamp();
    case Form::kClampGate: return x * clamp() + f.shift;
    case Form::kLogistic: return z().Then("sigmoid");
    case Form::kLogisticGate: return x * z().Then("sigmoid");
    case Form::kLeakyRelu: return x.Then("leaky_relu", {{"alpha", f.slope}});
    default: return x.Then("gelu", {{"approximate", f.form == Form::kApproximateGelu}});
  }
}

}  // namespace

TensorMeta EpilogueResult(const Fusion& fusion, const OpContext& ctx, TensorMeta product) {
  const Operand& residual = ctx.In("ResidualData");
  if (!residual) return product;
  const std::optional<Shape> sum = Broadcast(product.shape, residual.shape);
  if (!sum) {
    Fail(ErrorKind::kValue, "{} has the shape {}, which cannot be added to {}", residual,
         residual.shape, product.shape);
  }
  return {product.dtype, *sum,
          fusion.residual_is_left ? FirstLoD(*sum, residual.lod, product.lod)
                                  : FirstLoD(*sum, product.lod, residual.lod)};
}

Term ApplyEpilogue(const Fusion& fusion, const Term& product) {
  const Term residual = product.recipe().In("ResidualData");
  return ApplyActivation(fusion.activation,
                         fusion.residual_is_left ? residual + product : product + residual);
}

bool EmitWithEpilogue(const Fusion& fusion, Emitter& emit, const Shape& product, bool adds_residual,
                      const std::function<bool(const Operand&, const Epilogue&)>& kernel) {
  const Operand& out = emit.Out("Out");
  const Operand& residual = emit.In("ResidualData");
  if (!residual || (adds_residual && residual.shape == product))
    return kernel(out, {emit.In("Bias"), residual, fusion.activation});

  const Operand stored = product == out.shape ? out : emit.Scratch(out.dtype, ToDims(product));
  if (!kernel(stored, {emit.In("Bias")})) return false;
  const BinaryBody add{BinaryOp::kAdd, BroadcastWalk(stored.sizes(), residual.sizes())};
  emit.Map(kFloatAndHalf, out.numel(), add, stored, residual, out);
  if (!fusion.activation.IsIdentity())
    emit.Map(kFloatAndHalf, out.numel(), UnaryBody<Activation>{fusion.activation}, out, out);
  return true;
}

const OpDef& ActivationAttrs() {
  static const OpRegistry kRegistry = [] {
    OpRegistry ops;
    ops.Define<Activation>("activation", "")
        .Choice("fuse_activation", &Activation::form,
                {{"", Form::kIdentity},
                 {"relu", Form::kRelu},
                 {"clamp", Form::kClamp},
                 {"x * clamp", Form::kClampGate},
                 {"sigmoid", Form::kLogistic},
                 {"x * sigmoid", Form::kLogisticGate},
                 {"leaky_relu", Form::kLeakyRelu},
                 {"gelu", Form::kGelu},
                 {"approximate gelu", Form::kApproximateGelu}})
        .Attr("slope", &Activation::slope, 1)
        .Attr("offset", &Activation::offset, 0)
        .Attr("low", &Activation::low, -Activation::kInfinity)
        .Attr("high", &Activation::high, Activation::kInfinity)
        .Attr("shift", &Activation::shift, 0);
    return ops;
  }();
  return kRegistry.Get("activation");
}

}  // namespace skiff::ops
