// gated_conv: a convolution whose input is first scaled by one factor for each image and channel,
// as in a squeeze-and-excite block. If the filter is smaller than the image, it is cheaper to
// scale.

#include "operators/conv/fast_conv.h"
#include "operators/conv/gemm_conv.h"
#include "operators/conv/methods.h"
#include "operators/cpu/elementwise.h"
#include "operators/elementwise/broadcast.h"
#include "operators/fused/attrs.h"

namespace skiff::ops {
namespace {

// Input × Gate, which never has memory.
Operand ScaledInput(const OpContext& ctx) {
  Operand scaled = ctx.In("Input");
  static_cast<TensorMeta&>(scaled) = BroadcastMeta(scaled, ctx.In("Gate"), -1);
  return scaled;
}

TensorMeta ProductOf(const GatedConv& attrs, const OpContext& ctx) {
  return ConvResult(attrs.fused.conv, ScaledInput(ctx), ctx.In("Filter"), ctx.In("Bias"));
}

void InferGatedConv(const GatedConv& attrs, InferContext& ctx) {
  Require(attrs.fused.conv.layout == Layout::kNHWC, "data_format must be NHWC");
  RequireShape(ctx.In("Gate"), {Dim(), 1, 1, ctx.In("Input").dim(3)});
  ctx.Output("Out", EpilogueResult(attrs.fused, ctx, ProductOf(attrs, ctx)));
}

void GatedConvRecipe(const GatedConv& attrs, Recipe& r) {
  r.Output("Out", ApplyFusedConv(attrs.fused, r.In("Input") * r.In("Gate"), r.In("Filter"),
                                 r.In("Bias"), r.In("ResidualData")));
}

// Multiplies the rows of a packed filter by their input channel's factor.
void ScaleInputs(const PanelLayout& layout, const ConvGeometry& g, const float* filter,
                 const float* factors, float* scaled) {
  for (const cpu::Panel& panel : layout.panels()) {
    for (int64_t tap = 0; tap < g.taps(); ++tap) {
      const int64_t start = panel.offset + tap * g.in.channels * panel.width();
      cpu::Combine(BinaryOp::kMultiply, {filter + start, panel.width()}, {factors, 1, true},
                   scaled + start, g.in.channels, panel.width());
    }
  }
}

// Each image has a filter of its own. The input or the gate may be one for the whole batch.
void EmitWithScaledFilters(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const GemmConvolver convolver(g, PanelType::kFloat32);
  const PanelLayout layout(g.taps() * g.in.channels, g.out.channels);
  const auto convolve =
      [=, gates = emit.In("Gate").size(0), activation = operands.epilogue.activation](
          Threads& threads, const float* input, const float* gate, const float* filter,
          const float* bias, const float* residual, float* scaled, float* edges, float* output) {
        const cpu::Destination out{output, g.out.channels, bias, residual, activation};
        for (int64_t n = 0; n < g.out.batch; ++n) {
          if (n < gates) ScaleInputs(layout, g, filter, gate + n * g.in.channels, scaled);
          const int64_t image = convolver.windows().source().Offset(n % g.in.batch, 0, 0, 0);
          convolver.Convolve(threads,
                             {input + image, scaled, edges, out.From(g.out.Offset(n, 0, 0, 0))},
                             {0, g.out.height * g.out.width});
        }
      };
  emit.Host<float>(convolve, convolver.windows().EmitSource(emit, operands.input), emit.In("Gate"),
                   operands.filter, operands.epilogue.bias, operands.epilogue.residual,
                   emit.Scratch(DType::kFloat32, {layout.size()}), convolver.EmitEdges(emit),
                   operands.output);
}

bool EmitGatedConv(const ConvMethod& /*gemm*/, const GatedConv& attrs, Emitter& emit) {
  const Operand& input = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  return EmitWithEpilogue(
      attrs.fused, emit, ProductOf(attrs, emit).shape, /*adds_residual=*/true,
      [&](const Operand& out, const Epilogue& epilogue) {
        EmitWithScaledFilters(emit, GeometryOf(attrs.fused.conv, input, filter, out),
                              {input, EmitPackedFilter(emit, kGemmConv, filter, 1), out, epilogue});
        return true;
      });
}

TunedMethod<GatedConv> ScaledFilterMethod() {
  TunedMethod<GatedConv> method = AsTunedMethod<GatedConv>(
      CpuConvMethod("gemm"), [](const GatedConv& attrs) -> const Conv& { return attrs.fused.conv; },
      EmitGatedConv);
  method.suits = [gemm_suits = method.suits](const GatedConv& attrs, const TensorMeta& filter) {
    return attrs.fused.conv.groups == 1 && gemm_suits(attrs, filter);
  };
  return method;
}

}  // namespace

void RegisterGatedConv(OpRegistry& ops) {
  ops.Define<GatedConv>("gated_conv",
                        "fused_conv of Input × Gate, where Gate is [batch, 1, 1, channels].")
      .Types(kFloatsAndHalf)
      .In("Input", {.rank = 4})
      .In("Gate", {.rank = 4})
      .In("Filter", {.rank = 4})
      .In("Bias", {.rank = 1, .optional = true})
      .In("ResidualData", kOptional)
      .Out("Out")
      .AttrsOf(ops.Get("fused_conv"), &GatedConv::fused)
      .Infer(InferGatedConv)
      .Fused(GatedConvRecipe)
      .Methods("Filter", {ScaledFilterMethod()})
      .Flops([](const GatedConv& attrs, const InferContext& ctx, const TensorMeta& out) {
        return ConvFlops(attrs.fused.conv, ctx.In("Input"), ctx.In("Filter"), out);
      });
}

}  // namespace skiff::ops
