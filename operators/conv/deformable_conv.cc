// deformable_conv and deformable_conv_v1: the windows are sampled, and then multiplied.

#include "operators/conv/deformable_conv.h"

#include <array>
#include <string>
#include <vector>

#include "operators/conv/family.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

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
  const Operand windows = EmitWindowScratch(emit);
  EmitDeformedWindows(attrs, emit, windows);
  EmitMatrixProduct(emit, FilterProductOf(attrs, emit),
                    {emit.In("Filter"), windows, emit.Out("Output")}, kTuned);
}

template <bool kTuned>
void EmitDeformableGrad(const DeformableConv& attrs, Emitter& emit) {
  EmitDeformableConvGrad(attrs, emit, kTuned);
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

void DefineDeformableGrad(OpDefiner<DeformableConv> forward,
                          const std::vector<std::string>& inputs) {
  forward.Grad({.of = inputs, .reads = inputs})
      .Kernel(EmitDeformableGrad<false>)
      .Fast(Always<EmitDeformableGrad<true>>)
      .Gpu(Always<EmitDeformableGrad<true>>);
}

}  // namespace

Operand MaskOf(const DeformableConv& attrs, const OpContext& ctx) {
  return attrs.has_mask ? ctx.In("Mask") : Operand();
}

DeformedTaps TapsOf(const DeformableConv& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Operand& offset = ctx.In("Offset");
  const auto window = [&](int axis) {
    return Window{ctx.In("Filter").size(2 + axis), attrs.strides[axis], attrs.dilations[axis],
                  attrs.paddings[axis]};
  };
  return {ImageOf(x, Layout::kNCHW),          window(0), window(1), offset.size(2), offset.size(3),
          x.size(1) / attrs.deformable_groups};
}

Operand EmitWindowScratch(Emitter& emit) {
  const Operand& x = emit.In("Input");
  return emit.Scratch(
      x.dtype, {x.numel(0, 2), emit.In("Filter").numel(2, 4), emit.In("Offset").numel(2, 4)});
}

void EmitDeformedWindows(const DeformableConv& attrs, Emitter& emit, const Operand& windows) {
  const Operand& offset = emit.In("Offset");
  emit.Map(kFloats, offset.numel() / 2, DeformedWindowsBody{TapsOf(attrs, emit)}, windows,
           emit.In("Input"), offset, MaskOf(attrs, emit));
}

MatMulBody FilterProductOf(const DeformableConv& attrs, const OpContext& ctx) {
  const Operand& filter = ctx.In("Filter");
  const std::array<Walk::Axis, 2> batch = {
      {{ctx.In("Input").size(0), 0, attrs.groups}, {attrs.groups, 1, 1}}};
  return {.batch = Walk::Over(batch),
          .rows = filter.size(0) / attrs.groups,
          .depth = filter.numel(1, 4),
          .columns = ctx.In("Offset").numel(2, 4),
          .transpose_x = false,
          .transpose_y = false,
          .alpha = 1};
}

void RegisterDeformableConvolutions(OpRegistry& ops) {
  const OpDefiner<DeformableConv> masked =
      DefineDeformable(
          ops.Define<DeformableConv>(
              "deformable_conv",
              "A conv2d whose taps sample Input bilinearly, each moved by its (y, x) in "
              "Offset and weighted by Mask. Each deformable group of channels has its own.",
              {.has_mask = true}))
          .In("Mask", {.rank = 4, .optional = true});
  DefineDeformableGrad(masked, {"Input", "Filter", "Offset", "Mask"});

  const OpDefiner<DeformableConv> plain = DefineDeformable(
      ops.Define<DeformableConv>("deformable_conv_v1", "As deformable_conv, without a mask."));
  DefineDeformableGrad(plain, {"Input", "Filter", "Offset"});
}

}  // namespace skiff::ops
