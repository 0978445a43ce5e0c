// fused_conv and fused_conv_transpose: a convolution with an epilogue.

#include "framework/schema.h"
#include "operators/conv/methods.h"
#include "operators/fused/attrs.h"

namespace skiff::ops {
namespace {

const Conv& ConvOf(const FusedConv& attrs) { return attrs.conv; }

TensorMeta ProductOf(const FusedConv& attrs, const OpContext& ctx) {
  return ConvResult(attrs.conv, ctx.In("Input"), ctx.In("Filter"), ctx.In("Bias"));
}

void InferFusedConv(const FusedConv& attrs, InferContext& ctx) {
  ctx.Output("Out", EpilogueResult(attrs, ctx, ProductOf(attrs, ctx)));
}

void FusedConvRecipe(const FusedConv& attrs, Recipe& r) {
  const OpDef& plain = BuiltinOps().Get(attrs.conv.transposed ? "conv2d_transpose" : "conv2d");
  const Term product = r.Apply(
      plain.type, {{"Input", r.In("Input")}, {"Filter", r.In("Filter")}, {"Bias", r.In("Bias")}},
      EncodeAttrs(plain, attrs.conv));
  r.Output("Out", ApplyEpilogue(attrs, product));
}

bool EmitFusedConv(const ConvMethod& method, const FusedConv& attrs, Emitter& emit) {
  const Operand& input = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  return EmitWithEpilogue(attrs, emit, ProductOf(attrs, emit).shape,
                          method.adds_residual(attrs.conv),
                          [&](const Operand& out, const Epilogue& epilogue) {
                            return method.emit(emit, GeometryOf(attrs.conv, input, filter, out),
                                               {input, filter, out, epilogue});
                          });
}

void DefineFusedConv(OpRegistry& ops, const std::string& type, const std::string& plain) {
  WithEpilogue(ops.Define<FusedConv>(type, "activation(" + plain + " + Bias + ResidualData).")
                   .In("Input", {.rank = 4})
                   .In("Filter", {.rank = 4}))
      .AttrsOf(ops.Get(plain), &FusedConv::conv)
      .Infer(InferFusedConv)
      .Fused(FusedConvRecipe)
      .Methods("Filter", ExceptForFloat64(AllConvMethods(ConvOf, EmitFusedConv)))
      .ChannelsLast([](FusedConv& attrs) { return SwitchLayout(attrs.conv); })
      .Flops([](const FusedConv& attrs, const InferContext& ctx, const TensorMeta& out) {
        return ConvFlops(attrs.conv, ctx.In("Input"), ctx.In("Filter"), out);
      });
}

}  // namespace

Term ApplyFusedConv(const FusedConv& attrs, const Term& input, const Term& filter, const Term& bias,
                    const Term& residual) {
  return input.recipe().Apply(
      "fused_conv",
      {{"Input", input}, {"Filter", filter}, {"Bias", bias}, {"ResidualData", residual}},
      EncodeAttrs(LoweredOps().Get("fused_conv"), attrs));
}

void RegisterFusedConv(OpRegistry& ops) {
  DefineFusedConv(ops, "fused_conv", "conv2d");
  DefineFusedConv(ops, "fused_conv_transpose", "conv2d_transpose");
}

}  // namespace skiff::ops
