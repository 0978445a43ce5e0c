// conv2d, depthwise_conv2d and conv2d_transpose.

#include "operators/conv/conv.h"

#include <utility>

#include "operators/common/fused_attrs.h"
#include "operators/conv/conv_grad.h"
#include "operators/conv/family.h"
#include "operators/conv/methods.h"

namespace skiff::ops {
namespace {

// Axis 0 is the height and axis 1 the width.
Padding PaddingOf(const Conv& attrs, const Operand& filter, int axis, Dim input) {
  return ResolvePadding(attrs.padding_algorithm, attrs.paddings, axis, input, filter.dim(2 + axis),
                        attrs.strides[static_cast<size_t>(axis)]);
}

// A transposed convolution's size is ambiguous by up to a stride, which its attributes settle.
Dim SettleExtent(const Conv& attrs, size_t axis, Dim least) {
  const int64_t stride = attrs.strides[axis];
  if (!attrs.output_size.empty()) {
    RequirePair("output_size", attrs.output_size);
    const Dim extra = attrs.output_size[axis] - least;
    Require(extra.MayBeAtLeast(0) && (stride - extra).MayBeAtLeast(1),
            "output_size holds {}, expected {} to {}", attrs.output_size[axis], least,
            least + (stride - 1));
    return attrs.output_size[axis];
  }
  if (attrs.output_padding.empty()) return least;
  RequirePair("output_padding", attrs.output_padding);
  Require(attrs.output_padding[axis] < std::max(stride, attrs.dilations[axis]),
          "output_padding is {}, expected less than the stride or the dilation",
          attrs.output_padding);
  return least + attrs.output_padding[axis];
}

Dim OutputExtent(const Conv& attrs, const Operand& x, const Operand& filter, int axis, Dim input) {
  const auto i = static_cast<size_t>(axis);
  const Padding padding = PaddingOf(attrs, filter, axis, input);
  const Dim pads = padding.before + padding.after;
  const Dim reach = (filter.dim(2 + axis) - 1) * attrs.Dilation(axis) + 1;
  const Dim output = attrs.transposed
                         ? SettleExtent(attrs, i, (input - 1) * attrs.strides[i] + reach - pads)
                         : CountWindows(input + pads - reach, attrs.strides[i]);
  Require(input.MayBeAtLeast(1) && output.MayBeAtLeast(1),
          "{} has the shape {}, which is too small for {} of {}", x, x.shape, filter, filter.shape);
  return output;
}

void InferConv(const Conv& attrs, InferContext& ctx) {
  ctx.Output("Output", ConvResult(attrs, ctx.In("Input"), ctx.In("Filter"), ctx.In("Bias")));
}

Dim CountConvFlops(const Conv& attrs, const InferContext& ctx, const TensorMeta& output) {
  return ConvFlops(attrs, ctx.In("Input"), ctx.In("Filter"), output);
}

ConvGeometry GeometryIn(const Conv& attrs, const Emitter& emit, const Operand& output) {
  return GeometryOf(attrs, emit.In("Input"), emit.In("Filter"), output);
}

void EmitConv(const Conv& attrs, Emitter& emit) {
  const Operand& output = emit.Out("Output");
  const ConvGeometry g = GeometryIn(attrs, emit, output);
  const auto map = [&](const auto& body) {
    emit.Map(kFloatsAndHalf, output.numel(), body, emit.In("Input"), emit.In("Filter"),
             emit.In("Bias"), output);
  };
  attrs.transposed ? map(ConvTransposeBody{g}) : map(ConvBody{g});
}

bool EmitTunedConv(const ConvMethod& method, const Conv& attrs, Emitter& emit) {
  const Operand& output = emit.Out("Output");
  return method.emit(emit, GeometryIn(attrs, emit, output),
                     {emit.In("Input"), emit.In("Filter"), output, {emit.In("Bias")}});
}

void UnfuseConv(const Conv& /*attrs*/, Recipe& r) {
  Term x = r.In("Input");
  if (AttrOr<bool>(r.op(), "fuse_relu_before_depthwise_conv")) x = x.Then("relu");
  const Term product =
      r.Apply(r.op().type, {{"Input", x}, {"Filter", r.In("Filter")}, {"Bias", r.In("Bias")}},
              UnfusedAttrs(r.op()));
  r.Output("Output", ApplyFusedTail(product));
}

OpDefiner<Conv> DefineConv(OpRegistry& ops, std::string type, std::string summary,
                           bool transposed = false) {
  return ops.Define<Conv>(std::move(type), std::move(summary), {.transposed = transposed})
      .Types(kFloatsAndHalf)
      .In("Input", {.rank = 4})
      .In("Filter", {.rank = 4})
      .In("Bias", kOptional)
      .In("ResidualData", {.rank = 4, .optional = true})
      .Out("Output")
      .Attr("strides", &Conv::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &Conv::paddings, {0, 0}, AtLeast(0))
      .Attr("dilations", &Conv::dilations, {1, 1}, AtLeast(1))
      .Attr("groups", &Conv::groups, 1, AtLeast(1))
      .Choice("padding_algorithm", &Conv::padding_algorithm, kPaddingNames)
      .Choice("data_format", &Conv::layout, kLayoutNames)
      .Neutral("fuse_activation", "")
      .Neutral("fuse_brelu", false)
      .Neutral("fuse_relu", false)
      .Neutral("fuse_relu_before_depthwise_conv", false)
      .Neutral("fuse_residual_connection", false)
      .Unfuse(UnfuseConv, "ResidualData")
      .Infer(InferConv)
      .Kernel(EmitConv)
      .Methods("Filter", AllConvMethods<Conv>(WholeAttrs, EmitTunedConv))
      .ChannelsLast(SwitchLayout)
      .Flops(CountConvFlops);
}

OpDefiner<Conv> DefineConvTranspose(OpRegistry& ops, std::string type, std::string summary) {
  return DefineConv(ops, std::move(type), std::move(summary), /*transposed=*/true)
      .Attr("output_padding", &Conv::output_padding, {}, AtLeast(0))
      .Attr("output_size", &Conv::output_size, {}, AtLeast(1))
      .OrVariable();
}

template <bool kUsesLibrary>
void EmitGrad(const Conv& attrs, Emitter& emit) {
  EmitConvGrad(emit, GeometryIn(attrs, emit, emit.In("Output@GRAD")), attrs.transposed,
               kUsesLibrary);
}

void DefineGrad(OpDefiner<Conv> op) {
  op.Grad({.of = {"Input", "Filter", "Bias"}, .reads = {"Input", "Filter"}, .shapes = {"Bias"}})
      .Kernel(EmitGrad<false>)
      .Fast([](const Conv& attrs, Emitter& emit) {
        if (emit.In("Input").dtype != DType::kFloat32) return false;
        EmitFastConvGrad(emit, GeometryIn(attrs, emit, emit.In("Output@GRAD")), attrs.transposed);
        return true;
      })
      .Gpu(Always<EmitGrad<true>>)
      .Linear({"Input", "Filter"});
}

}  // namespace

TensorMeta ConvResult(const Conv& attrs, const Operand& input, const Operand& filter,
                      const Operand& bias) {
  RequirePair("strides", attrs.strides);
  RequirePair("dilations", attrs.dilations);
  Require(!Numel(filter.shape).Is(0), "{} has the empty shape {}", filter, filter.shape);
  Require(filter.dim(0).MayBeMultipleOf(attrs.groups),
          "{} has the shape {}, whose first extent groups = {} does not divide", filter,
          filter.shape, attrs.groups);

  Dim inputs = filter.dim(1) * attrs.groups;
  Dim outputs = filter.dim(0);
  if (attrs.transposed) std::swap(inputs, outputs);
  const auto [n, c, h, w] = ImageShape::Of(input, attrs.layout);
  Require(c.MayBe(inputs), "{} has the shape {}, with {} channels, but {} takes {}", input,
          input.shape, c, filter, inputs);
  RequireNumel(bias, outputs);
  const ImageShape output{n, outputs, OutputExtent(attrs, input, filter, 0, h),
                          OutputExtent(attrs, input, filter, 1, w)};
  return {input.dtype, output.In(attrs.layout), input.lod};
}

Dim ConvFlops(const Conv& attrs, const Operand& input, const Operand& filter,
              const TensorMeta& output) {
  const Dim windows = Numel(attrs.transposed ? input.shape : output.shape);
  return windows * Numel(std::span(filter.shape).subspan(1)) * 2;
}

ConvGeometry GeometryOf(const Conv& attrs, const Operand& input, const Operand& filter,
                        const Operand& output) {
  const Image in = ImageOf(input, attrs.layout);
  const auto window = [&](int axis, int64_t extent) {
    return Window{filter.size(2 + axis), attrs.strides[static_cast<size_t>(axis)],
                  attrs.Dilation(axis), PaddingOf(attrs, filter, axis, extent).before.value()};
  };
  return {in, ImageOf(output, attrs.layout), window(0, in.height), window(1, in.width),
          attrs.groups};
}

void RegisterConvolutions(OpRegistry& ops) {
  DefineGrad(
      DefineConv(ops, "conv2d",
                 "Cross-correlation with a Filter of [outputs, inputs / groups, height, width]. "
                 "paddings is [height, width] or [top, bottom, left, right]."));
  DefineGrad(DefineConv(ops, "depthwise_conv2d", "The same as conv2d."));
  DefineGrad(DefineConvTranspose(
      ops, "conv2d_transpose",
      "The adjoint of conv2d, with a Filter of [inputs, outputs / groups, height, width]."));
  DefineGrad(
      DefineConvTranspose(ops, "depthwise_conv2d_transpose", "The same as conv2d_transpose."));
}

}  // namespace skiff::ops
