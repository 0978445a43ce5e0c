// conv_depthwise: a convolution, the head, and then a depthwise one. banded_conv.cc has the kernel.

#include "operators/conv/methods.h"
#include "operators/fused/attrs.h"
#include "operators/fused/banded_conv.h"

namespace skiff::ops {
namespace {

// The head's result, which never has memory.
Operand MiddleOf(const ConvDepthwise& attrs, const OpContext& ctx) {
  Operand middle = ctx.In("Input");
  static_cast<TensorMeta&>(middle) =
      ConvResult(attrs.head.conv, middle, ctx.In("HeadFilter"), ctx.In("HeadBias"));
  return middle;
}

TensorMeta ProductOf(const ConvDepthwise& attrs, const OpContext& ctx) {
  return ConvResult(attrs.depthwise.conv, MiddleOf(attrs, ctx), ctx.In("Filter"), ctx.In("Bias"));
}

void InferConvDepthwise(const ConvDepthwise& attrs, InferContext& ctx) {
  ctx.Output("Out", EpilogueResult(attrs.depthwise, ctx, ProductOf(attrs, ctx)));
}

void ConvDepthwiseRecipe(const ConvDepthwise& attrs, Recipe& r) {
  const Term middle =
      ApplyFusedConv(attrs.head, r.In("Input"), r.In("HeadFilter"), r.In("HeadBias"));
  r.Output("Out", ApplyFusedConv(attrs.depthwise, middle, r.In("Filter"), r.In("Bias"),
                                 r.In("ResidualData")));
}

Dim CountConvDepthwiseFlops(const ConvDepthwise& attrs, const InferContext& ctx,
                            const TensorMeta& out) {
  const Operand middle = MiddleOf(attrs, ctx);
  return ConvFlops(attrs.head.conv, ctx.In("Input"), ctx.In("HeadFilter"), middle) +
         ConvFlops(attrs.depthwise.conv, middle, ctx.In("Filter"), out);
}

bool EmitConvDepthwise(const ConvDepthwise& attrs, Emitter& emit, PanelType head_type) {
  const Conv& first = attrs.head.conv;
  const Conv& second = attrs.depthwise.conv;
  const Operand middle = MiddleOf(attrs, emit);
  const ConvOperands head{emit.In("Input"),
                          EmitPackedFilter(emit, kGemmConv, emit.In("HeadFilter"), first.groups),
                          middle,
                          {emit.In("HeadBias"), {}, attrs.head.activation},
                          head_type};
  const Operand filter = EmitPackedFilter(emit, kDepthwiseConv, emit.In("Filter"), second.groups);
  return EmitWithEpilogue(
      attrs.depthwise, emit, ProductOf(attrs, emit).shape, /*adds_residual=*/true,
      [&](const Operand& out, const Epilogue& epilogue) {
        EmitBandedConv(emit, GeometryOf(first, head.input, emit.In("HeadFilter"), middle), head,
                       GeometryOf(second, middle, emit.In("Filter"), out),
                       {middle, filter, out, epilogue});
        return true;
      });
}

TunedMethod<ConvDepthwise> BandedMethod(PanelType head_type) {
  const ConvMethod& depthwise = CpuConvMethod("depthwise");
  const auto suits = [&depthwise](const ConvDepthwise& attrs, const TensorMeta& filter) {
    return attrs.head.conv.layout == Layout::kNHWC &&
           attrs.depthwise.conv.layout == Layout::kNHWC &&
           depthwise.Suits(attrs.depthwise.conv, filter);
  };
  const auto pack_head = [=](const ConvDepthwise& attrs,
                             const LoDTensor& filter) -> std::optional<LoDTensor> {
    const Conv& head = attrs.head.conv;
    if (ChooseConvAlgorithm(head, filter.dtype(), filter.dims()) == nullptr) return std::nullopt;
    return PackFilter(kGemmConv, filter, head.groups, head_type);
  };
  const auto pack = [&depthwise](const ConvDepthwise& attrs, const LoDTensor& filter) {
    return depthwise.pack(attrs.depthwise.conv, filter);
  };
  const auto emit = [=](const ConvDepthwise& attrs, Emitter& emitter) {
    return EmitConvDepthwise(attrs, emitter, head_type);
  };
  return {
      "banded",
      BackendOf(head_type),
      suits,
      emit,
      {{"HeadFilter", FormatOf(head_type), pack_head}, {"Filter", depthwise.filter_format, pack}}};
}

}  // namespace

void RegisterConvDepthwise(OpRegistry& ops) {
  ops.Define<ConvDepthwise>("conv_depthwise",
                            "fused_conv with HeadFilter, HeadBias and the attributes that start "
                            "with head_, and then fused_conv with the rest.")
      .Types(kFloatsAndHalf)
      .In("Input", {.rank = 4})
      .In("HeadFilter", {.rank = 4})
      .In("HeadBias", {.rank = 1, .optional = true})
      .In("Filter", {.rank = 4})
      .In("Bias", {.rank = 1, .optional = true})
      .In("ResidualData", kOptional)
      .Out("Out")
      .AttrsOf(ops.Get("fused_conv"), &ConvDepthwise::head, "head_")
      .AttrsOf(ops.Get("fused_conv"), &ConvDepthwise::depthwise)
      .Infer(InferConvDepthwise)
      .Fused(ConvDepthwiseRecipe)
      .Methods("Filter", {BandedMethod(PanelType::kFloat32), BandedMethod(PanelType::kInt16)})
      .Flops(CountConvDepthwiseFlops);
}

}  // namespace skiff::ops
