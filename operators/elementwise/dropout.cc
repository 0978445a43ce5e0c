#include "operators/elementwise/dropout.h"

#include "operators/common/axes.h"
#include "operators/elementwise/bodies.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

void InferDropout(const Dropout& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireNumel(ctx.In("Seed"), 1);
  ctx.Output("Out", x);
  ctx.Output("Mask", {DType::kUint8, x.shape});
}

void EmitDropout(const Dropout& attrs, Emitter& emit) {
  const bool seeded = emit.In("Seed") || attrs.fix_seed || attrs.is_test;
  const int64_t seed =
      emit.In("Seed") ? emit.Ints("Seed").value_or(Shape{0})[0].value() : attrs.seed;
  const Typed<int64_t> key = seeded ? emit.Table(Dims{seed}) : emit.RandomKey();
  const DropoutBody body{attrs.is_test ? 0 : attrs.probability, attrs.Gain()};
  const Operand& x = emit.In("X");
  emit.Map(kFloatsAndHalf, x.numel(), body, x, key, emit.Out("Out"),
           emit.Out("Mask").As<uint8_t>());
}

void EmitDropoutGrad(const Dropout& attrs, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  emit.AllowOverwrite(emit.Out("X@GRAD"), cotangent);
  emit.Map(kFloatsAndHalf, cotangent.numel(), DropoutGradBody{attrs.Gain()}, cotangent,
           emit.In("Mask").As<uint8_t>(), emit.Out("X@GRAD"));
}

void DropoutGradBackward(const Dropout& /*attrs*/, Recipe& r) {
  r.Output("Out@GRAD@GRAD", r.Reapply("dropout_grad", {{"Out@GRAD", r.In("X@GRAD@GRAD")}}));
}

}  // namespace

void RegisterDropout(OpRegistry& ops) {
  ops.Define<Dropout>("dropout",
                      "Zeroes elements at random, and with is_test none. Either training divides "
                      "by 1 - dropout_prob (upscale_in_train) or a test multiplies by it.")
      .Types(kFloatsAndHalf)
      .In("X")
      .In("Seed", kIntsTensor)
      .Out("Out")
      .Out("Mask", {.types = Types<uint8_t>{}, .optional = true})
      .Attr("dropout_prob", &Dropout::probability, 0.5f, Between(0, 1))
      .OrVariable()
      .Attr("is_test", &Dropout::is_test, false)
      .Choice("dropout_implementation", &Dropout::upscale_in_train,
              {{"downgrade_in_infer", false}, {"upscale_in_train", true}})
      .Attr("fix_seed", &Dropout::fix_seed, false)
      .Attr("seed", &Dropout::seed, 0)
      .Random()
      .Infer(InferDropout)
      .Kernel(EmitDropout)
      .Grad({.of = {"X"}, .reads = {"Mask"}})
      .Infer([](const Dropout&, InferContext& ctx) { OutputLikeCotangent(ctx, "Mask"); })
      .Kernel(EmitDropoutGrad)
      .Backward(DropoutGradBackward);
}

}  // namespace skiff::ops
