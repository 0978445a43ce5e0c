#include "operators/elementwise/activation.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/unary.h"

namespace skiff::ops {
namespace {

void ScaleGrad(const Scale& attrs, Recipe& r) {
  r.Output("X@GRAD",
           r.Apply("scale", {{"X", r.In("Out@GRAD")}, {"ScaleTensor", r.In("ScaleTensor")}},
                   {{"scale", attrs.scale}}));
}

void InferScale(const Scale& /*attrs*/, InferContext& ctx) {
  RequireNumel(ctx.In("ScaleTensor"), 1);
  ctx.Output("Out", ctx.In("X"));
}

void EmitScale(const Scale& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& factor = emit.In("ScaleTensor");
  if (!factor) {
    EmitUnary<kScalable>(attrs, emit);
    return;
  }
  Visit(kNumbers, factor.dtype, [&]<typename Factor>() {
    emit.Map(kScalable, x.numel(), ScaleByTensorBody{attrs}, x, factor.As<Factor>(),
             emit.Out("Out"));
  });
}

bool TryTunedScale(const Scale& attrs, Emitter& emit) {
  const std::optional<Activation> affine = AsActivation(attrs);
  return affine && !emit.In("ScaleTensor") && TryTunedActivation(*affine, emit);
}

}  // namespace

void RegisterScale(OpRegistry& ops) {
  ops.Define<Scale>("scale", "scale × X + bias, or scale × (X + bias). ScaleTensor replaces scale.")
      .Types(kScalable)
      .In("X")
      .In("ScaleTensor", {.types = kNumbers, .optional = true})
      .Out("Out")
      .Attr("scale", &Scale::scale, 1)
      .Attr("bias", &Scale::bias, 0)
      .Attr("bias_after_scale", &Scale::bias_after_scale, true)
      .Infer(InferScale)
      .Kernel(EmitScale)
      .Fast(TryTunedScale)
      .Gpu(TryTunedScale)
      .ChannelsLast(AnyLayout)
      .Grad({.of = {"X"}, .reads = {"ScaleTensor"}})
      .Recipe(ScaleGrad);
}

}  // namespace skiff::ops
