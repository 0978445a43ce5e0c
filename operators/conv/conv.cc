// conv2d, depthwise_conv2d and conv2d_transpose.

#include "operators/conv/conv.h"

#include <utility>

#include "operators/common/epilogue.h"
#include "operators/common/fused_attrs.h"
#include "operators/conv/banded_conv.h"
#include "operators/conv/bodies.h"
#include "operators/conv/conv_grad.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/library_conv.h"
#include "operators/elementwise/broadcast.h"
#include "operators/families.h"
#include "operators/matmul/library_steps.h"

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

Shape ProductShape(const Conv& attrs, const Operand& x, const Operand& filter,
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
  const auto [n, c, h, w] = ImageShape::Of(x, attrs.layout);
  Require(c.MayBe(inputs), "{} has the shape {}, with {} channels, but {} takes {}", x, x.shape, c,
          filter, inputs);
  RequireNumel(bias, outputs);
  return ImageShape{n, outputs, OutputExtent(attrs, x, filter, 0, h),
                    OutputExtent(attrs, x, filter, 1, w)}
      .In(attrs.layout);
}

// What Filter is applied to. With a head or a gate, it has no memory.
Operand ConvInput(const Conv& attrs, const OpContext& ctx) {
  Operand x = ctx.In("Input");
  if (attrs.head) x.shape = ProductShape(*attrs.head, x, ctx.In("HeadFilter"), ctx.In("HeadBias"));
  if (const Operand& gate = ctx.In("Gate"))
    static_cast<TensorMeta&>(x) = BroadcastMeta(x, gate, -1);
  return x;
}

Shape ProductShape(const Conv& attrs, const OpContext& ctx) {
  return ProductShape(attrs, ConvInput(attrs, ctx), ctx.In("Filter"), ctx.In("Bias"));
}

void InferConv(const Conv& attrs, InferContext& ctx) {
  const Operand x = ConvInput(attrs, ctx);
  const Shape product = ProductShape(attrs, x, ctx.In("Filter"), ctx.In("Bias"));
  ctx.Output("Output", Epilogue::Infer(ctx, {x.dtype, product, x.lod}, attrs.fusion));
}

Dim CountConvFlops(const Conv& attrs, const InferContext& ctx, const TensorMeta& out) {
  const auto count = [&](const Shape& windows, std::string_view filter) {
    return Numel(windows) * Numel(std::span(ctx.In(filter).shape).subspan(1)) * 2;
  };
  return count(attrs.transposed ? ctx.In("Input").shape : out.shape, "Filter") +
         (attrs.head ? count(ConvInput(attrs, ctx).shape, "HeadFilter") : 0);
}

Epilogue EpilogueOf(const Conv& attrs, Emitter& emit) {
  return {emit, emit.Out("Output"), ToDims(ProductShape(attrs, emit)), attrs.fusion};
}

ConvGeometry GeometryOf(const Conv& attrs, const Operand& x, const Operand& filter,
                        const Operand& product) {
  const Image in = ImageOf(x, attrs.layout);
  const auto window = [&](int axis, int64_t input) {
    return Window{filter.size(2 + axis), attrs.strides[static_cast<size_t>(axis)],
                  attrs.Dilation(axis), PaddingOf(attrs, filter, axis, input).before.value()};
  };
  return {in, ImageOf(product, attrs.layout), window(0, in.height), window(1, in.width),
          attrs.groups};
}

ConvGeometry GeometryOf(const Conv& attrs, const Emitter& emit, const Operand& product) {
  return GeometryOf(attrs, emit.In("Input"), emit.In("Filter"), product);
}

template <bool kUsesLibrary>
void EmitConv(const Conv& attrs, Emitter& emit) {
  Epilogue epilogue = EpilogueOf(attrs, emit);
  const Operand& input = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  const Operand& product = epilogue.product();
  const ConvGeometry g = GeometryOf(attrs, emit, product);
  const auto pass =
      attrs.transposed ? LibraryConv::Pass::kBackwardData : LibraryConv::Pass::kForward;
  if (kUsesLibrary &&
      TryLibraryConv(emit, pass, attrs.transposed ? g.Reversed() : g, input, filter, product)) {
    EmitTail(emit, epilogue, attrs.layout == Layout::kNHWC ? 1 : g.out.height * g.out.width);
  } else {
    const auto map = [&](const auto& body) {
      emit.Map(kFloats, product.numel(), body, input, filter, emit.In("Bias"), product);
    };
    attrs.transposed ? map(ConvTransposeBody{g}) : map(ConvBody{g});
  }
  epilogue.Finish();
}

void EmitWithHead(const Conv& attrs, Emitter& emit, Epilogue& epilogue) {
  const Operand middle = ConvInput(attrs, emit);
  const Epilogue::Fused fused = epilogue.Take();
  EmitBandedConv(emit, GeometryOf(*attrs.head, emit.In("Input"), emit.In("HeadFilter"), middle),
                 {emit.In("Input"),
                  emit.In("HeadFilter"),
                  emit.In("HeadBias"),
                  {},
                  {},
                  attrs.head->fusion.activation},
                 GeometryOf(attrs, middle, emit.In("Filter"), epilogue.product()),
                 {{},
                  emit.In("Filter"),
                  emit.In("Bias"),
                  fused.residual,
                  epilogue.product(),
                  fused.activation});
}

bool TryFastConv(const Conv& attrs, Emitter& emit) {
  const Operand& filter = emit.In("Filter");
  const ConvMethod* method = ChooseConvMethod(attrs, filter.dtype, filter.sizes());
  if (method == nullptr) return false;
  Epilogue epilogue = EpilogueOf(attrs, emit);
  if (attrs.head) {
    EmitWithHead(attrs, emit, epilogue);
  } else {
    EmitFastConv(emit, *method, GeometryOf(attrs, emit, epilogue.product()), epilogue);
  }
  epilogue.Finish();
  return true;
}

std::optional<LoDTensor> TryPack(const Conv& attrs, const LoDTensor& filter) {
  const ConvMethod* method = ChooseConvMethod(attrs, filter.dtype(), filter.dims());
  if (method == nullptr) return std::nullopt;
  const FilterShape shape(filter.dims(), attrs.groups);
  LoDTensor packed(DType::kFloat32, {method->packed_size(shape)});
  method->pack(shape, filter.data<float>().data(), packed.data<float>().data());
  return packed;
}

void UnfuseConv(const Conv& /*attrs*/, Recipe& r) {
  Term x = r.In("Input");
  if (FusedAttr<bool>(r.op(), "fuse_relu_before_depthwise_conv")) x = x.Then("relu");
  const Term product =
      r.Apply(r.op().type, {{"Input", x}, {"Filter", r.In("Filter")}, {"Bias", r.In("Bias")}},
              UnfusedAttrs(r.op()));
  r.Output("Output", ApplyFusedTail(product));
}

OpDefiner<Conv> DefineConv(OpRegistry& ops, std::string type, std::string summary,
                           bool transposed = false) {
  return ops.Define<Conv>(std::move(type), std::move(summary), {.transposed = transposed})
      .Types(kFloats)
      .In("Input", {.rank = 4})
      .In("Filter", {.rank = 4})
      .In("Bias", kOptional)
      .In("ResidualData", {.rank = 4, .optional = true})
      .In("HeadFilter", {.rank = 4, .optional = true, .internal = true})
      .In("HeadBias", {.optional = true, .internal = true})
      .In("Gate", {.rank = 4, .optional = true, .internal = true})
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
      .Kernel(EmitConv<false>)
      .Fast(TryFastConv)
      .Gpu(Always<EmitConv<true>>)
      .Pack("Filter", TryPack)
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
  EmitConvGrad(emit, GeometryOf(attrs, emit, emit.In("Output@GRAD")), attrs.transposed,
               kUsesLibrary);
}

void DefineGrad(OpDefiner<Conv> op) {
  op.Grad({.of = {"Input", "Filter", "Bias"}, .reads = {"Input", "Filter"}, .shapes = {"Bias"}})
      .Kernel(EmitGrad<false>)
      .Fast([](const Conv& attrs, Emitter& emit) {
        if (emit.In("Input").dtype != DType::kFloat32) return false;
        EmitFastConvGrad(emit, GeometryOf(attrs, emit, emit.In("Output@GRAD")), attrs.transposed);
        return true;
      })
      .Gpu(Always<EmitGrad<true>>)
      .Linear({"Input", "Filter"});
}

}  // namespace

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
