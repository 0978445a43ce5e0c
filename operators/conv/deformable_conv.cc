// deformable_conv and deformable_conv_v1: the windows are sampled, and then multiplied.

#include <array>

#include "operators/conv/deformable_body.h"
#include "operators/conv/family.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

struct DeformableConv {
  bool has_mask = false;
  Dims strides{}, paddings{}, dilations{};
  int64_t groups = 1, deformable_groups = 1;
};

Operand MaskOf(const DeformableConv& attrs, const OpContext& ctx) {
  return attrs.has_mask ? ctx.In("Mask") : Operand();
}

void InferDeformable(const DeformableConv& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Operand& filter = ctx.In("Filter");
  RequirePair("strides", attrs.strides);
  RequirePair("paddings", attrs.paddings);
  RequirePair("dilations", attrs.dilations);
  Require(!Numel(filter.shape).Is(0) && filter.dim(0).MayBeMultipleOf(attrs.groups) &&
              x.dim(1).MayBe(filter.dim(1) * attrs.groups),
          "{} has the shape {}, which does not fit {} channels in {} groups", filter, filter.shape,
          x.dim(1), attrs.groups);
  Require(x.dim(1).MayBeMultipleOf(attrs.deformable_groups),
          "{} has {} channels, which do not make {} deformable groups", x, x.dim(1),
          attrs.deformable_groups);
  const auto extent = [&](int axis) {
    const Dim reach = (filter.dim(2 + axis) - 1) * attrs.dilations[axis] + 1;
    const Dim input = x.dim(2 + axis);
    const Dim output =
        CountWindows(input + Dim(attrs.paddings[axis]) * 2 - reach, attrs.strides[axis]);
    Require(input.MayBeAtLeast(1) && output.MayBeAtLeast(1),
            "{} has the shape {}, which is too small for {} of {}", x, x.shape, filter,
            filter.shape);
    return output;
  };
  const Dim places = filter.dim(2) * filter.dim(3) * attrs.deformable_groups;
  RequireShape(ctx.In("Offset"), {x.dim(0), places * 2, extent(0), extent(1)});
  RequireShape(MaskOf(attrs, ctx), {x.dim(0), places, extent(0), extent(1)});
  ctx.Output("Output", {x.dtype, {x.dim(0), filter.dim(0), extent(0), extent(1)}});
}

Dim CountFlops(const DeformableConv& /*attrs*/, const InferContext& ctx, const TensorMeta& out) {
  return Numel(out.shape) * Numel(std::span(ctx.In("Filter").shape).subspan(1)) * 2;
}

template <bool kTuned>
void EmitDeformable(const DeformableConv& attrs, Emitter& emit) {
  const Operand& x = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  const Operand& out = emit.Out("Output");
  const auto window = [&](int axis) {
    return Window{filter.size(2 + axis), attrs.strides[axis], attrs.dilations[axis],
                  attrs.paddings[axis]};
  };
  const DeformedWindowsBody sample{
      ImageOf(x, Layout::kNCHW),          window(0), window(1), out.size(2), out.size(3),
      x.size(1) / attrs.deformable_groups};
  const Operand windows =
      emit.Scratch(x.dtype, {x.numel(0, 2), filter.numel(2, 4), out.numel(2, 4)});
  emit.Map(kFloats, windows.numel() / sample.members, sample, windows, x, emit.In("Offset"),
           MaskOf(attrs, emit));

  const std::array<Walk::Axis, 2> batch = {{{x.size(0), 0, attrs.groups}, {attrs.groups, 1, 1}}};
  const MatMulBody product{.batch = Walk::Over(batch),
                           .rows = filter.size(0) / attrs.groups,
                           .depth = filter.numel(1, 4),
                           .columns = out.numel(2, 4),
                           .transpose_x = false,
                           .transpose_y = false,
                           .alpha = 1};
  if (!kTuned || !TryTunedMatMul(emit, product, {filter, windows, out})) {
    emit.Map(kFloats, out.numel(), product, filter, windows, Operand(), out);
  }
}

OpDefiner<DeformableConv> DefineDeformable(OpDefiner<DeformableConv> op) {
  return op.Types(kFloats)
      .In("Input", {.rank = 4})
      .In("Filter", {.rank = 4})
      .In("Offset", {.rank = 4})
      .Out("Output")
      .Attr("strides", &DeformableConv::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &DeformableConv::paddings, {0, 0}, AtLeast(0))
      .Attr("dilations", &DeformableConv::dilations, {1, 1}, AtLeast(1))
      .Attr("groups", &DeformableConv::groups, 1, AtLeast(1))
      .Attr("deformable_groups", &DeformableConv::deformable_groups, 1, AtLeast(1))
      .Ignore("im2col_step")
      .Infer(InferDeformable)
      .Kernel(EmitDeformable<false>)
      .Fast(Always<EmitDeformable<true>>)
      .Gpu(Always<EmitDeformable<true>>)
      .Flops(CountFlops);
}

}  // namespace

void RegisterDeformableConvolutions(OpRegistry& ops) {
  DefineDeformable(
      ops.Define<DeformableConv>(
          "deformable_conv",
          "A conv2d whose taps sample Input bilinearly, each moved by its (y, x) in "
          "Offset and weighted by Mask. Each deformable group of channels has its own.",
          {.has_mask = true}))
      .In("Mask", {.rank = 4, .optional = true});
  DefineDeformable(
      ops.Define<DeformableConv>("deformable_conv_v1", "As deformable_conv, without a mask."));
}

}  // namespace skiff::ops
