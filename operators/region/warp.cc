// deformable_psroi_pooling, which shifts each bin of a box by a learnt offset, and
// roi_perspective_transform, which straightens quadrilaterals.

#include "operators/common/strided_copy.h"
#include "operators/region/boxes.h"
#include "operators/region/family.h"
#include "operators/region/warp_bodies.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// Checks that ROIs has rows of `width` numbers for each image of `x`, and returns how many rows.
Dim CountWarpedBoxes(const OpContext& ctx, const Operand& x, int64_t width) {
  const Operand& boxes = ctx.In("ROIs");
  RequireShape(boxes, {Dim(), width});
  Require(CountSequences(boxes).MayBe(x.dim(0)), "{} has boxes for {} images, but {} has {}", boxes,
          CountSequences(boxes), x, x.dim(0));
  Require(x.dim(2).MayBeAtLeast(1) && x.dim(3).MayBeAtLeast(1),
          "{} has the shape {}, with no pixel to sample", x, x.shape);
  return boxes.dim(0);
}

BoxTables PrepareBoxesByLoD(Emitter& emit) {
  return PrepareBoxes(emit, ToShape(emit.In("ROIs").lod.lengths().back()));
}

struct DeformablePool {
  bool no_trans;
  float spatial_scale, trans_std;
  int64_t output_dim, pooled_height, pooled_width, sample_per_part;
  Dims group_size, part_size;
};

void InferDeformablePool(const DeformablePool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Dim boxes = CountWarpedBoxes(ctx, x, 4);
  RequirePair("group_size", attrs.group_size);
  RequirePair("part_size", attrs.part_size);
  const int64_t channels = (Dim(attrs.output_dim) * Numel(attrs.group_size)).value();
  Require(x.dim(1).MayBeAtLeast(channels), "{} has {} channels, but output_dim × group_size is {}",
          x, x.dim(1), channels);
  if (!attrs.no_trans) {
    const Operand& offsets = ctx.In("Trans");
    RequireShape(offsets, {boxes, Dim(), attrs.part_size[0], attrs.part_size[1]});
    const int64_t planes = offsets.dim(1).Or(2).value();
    Require(planes > 0 && planes % 2 == 0 && attrs.output_dim % (planes / 2) == 0,
            "{} has {} channels, expected twice a divisor of output_dim = {}", offsets, planes,
            attrs.output_dim);
  }
  const TensorMeta out{x.dtype, {boxes, attrs.output_dim, attrs.pooled_height, attrs.pooled_width}};
  ctx.Output("Output", out);
  ctx.Output("TopCount", out);
}

DeformableBins BinsOf(const DeformablePool& attrs, const Emitter& emit, const Operand& pooled) {
  return {.in = ImageOf(emit.In("Input"), Layout::kNCHW),
          .out = ImageOf(pooled, Layout::kNCHW),
          .groups = {attrs.group_size[1], attrs.group_size[0]},
          .parts = {attrs.part_size[1], attrs.part_size[0]},
          .samples = attrs.sample_per_part,
          .classes = attrs.no_trans ? 1 : emit.In("Trans").size(1) / 2,
          .scale = attrs.spatial_scale,
          .trans_std = attrs.trans_std};
}

void EmitDeformablePool(const DeformablePool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Output");
  emit.Map(kFloats, out.numel(), DeformablePoolBody{BinsOf(attrs, emit, out)}, out,
           emit.Out("TopCount"), emit.In("Input"), emit.In("ROIs"),
           attrs.no_trans ? Operand() : emit.In("Trans"), PrepareBoxesByLoD(emit).images);
}

void EmitDeformablePoolGrad(const DeformablePool& attrs, Emitter& emit) {
  const Operand& d_out = emit.In("Output@GRAD");
  const Operand& boxes = emit.In("ROIs");
  const Operand offsets = attrs.no_trans ? Operand() : emit.In("Trans");
  const DeformableBins bins = BinsOf(attrs, emit, d_out);
  const BoxTables tables = PrepareBoxesByLoD(emit);
  if (const Operand& d_x = emit.Out("Input@GRAD")) {
    EmitZeros(emit, d_x);
    emit.Map(kFloats, bins.in.batch * bins.out.channels, DeformableMapGradBody{bins}, d_x, d_out,
             boxes, offsets, tables.starts);
  }
  if (const Operand& d_offsets = emit.Out("Trans@GRAD")) {
    EmitZeros(emit, d_offsets);
    if (attrs.no_trans) return;
    emit.Map(kFloats, 2 * bins.out.batch, DeformableOffsetGradBody{bins}, d_offsets, d_out,
             emit.In("Input"), boxes, offsets, tables.images);
  }
}

struct PerspectiveTransform {
  float spatial_scale;
  int64_t height, width;
};

void InferPerspective(const PerspectiveTransform& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim boxes = CountWarpedBoxes(ctx, x, 8);
  ctx.Output("Out", {x.dtype, {boxes, x.dim(1), attrs.height, attrs.width}, ctx.In("ROIs").lod});
  ctx.Output("Mask", {DType::kInt32, {boxes, 1, attrs.height, attrs.width}});
  ctx.Output("TransformMatrix", {x.dtype, {boxes, 9}});
}

Perspective PerspectiveOf(const PerspectiveTransform& attrs, const Operand& x, const Operand& out) {
  return {ImageOf(x, Layout::kNCHW), ImageOf(out, Layout::kNCHW), attrs.spatial_scale};
}

void EmitPerspective(const PerspectiveTransform& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const PerspectiveBody body{PerspectiveOf(attrs, emit.In("X"), out)};
  emit.Map(kFloats, body.out.pixels(), body, out, emit.Out("Mask").As<int32_t>(),
           emit.Out("TransformMatrix"), emit.In("X"), emit.In("ROIs"),
           PrepareBoxesByLoD(emit).images);
}

void EmitPerspectiveGrad(const PerspectiveTransform& attrs, Emitter& emit) {
  const Operand& d_x = emit.Out("X@GRAD");
  const Operand& d_out = emit.In("Out@GRAD");
  EmitZeros(emit, d_x);
  emit.Map(kFloats, d_x.numel(0, 2), PerspectiveGradBody{PerspectiveOf(attrs, d_x, d_out)}, d_x,
           d_out, emit.In("ROIs"), PrepareBoxesByLoD(emit).starts);
}

}  // namespace

void RegisterRegionWarps(OpRegistry& ops) {
  ops.Define<DeformablePool>(
         "deformable_psroi_pooling",
         "The mean of bilinear samples in each bin of each box, from the channels of the bin's "
         "group. Unless no_trans, a bin first moves by Trans × trans_std × the size of the box. "
         "TopCount is the number of its samples that are on the map.")
      .Types(kFloats)
      .In("Input", {.rank = 4})
      .In("ROIs")
      .In("Trans")
      .Out("Output")
      .Out("TopCount", kOptional)
      .Attr("no_trans", &DeformablePool::no_trans, false)
      .Attr("spatial_scale", &DeformablePool::spatial_scale, 1, Above(0))
      .Attr("trans_std", &DeformablePool::trans_std, 0.1f)
      .Attr("output_dim", &DeformablePool::output_dim, kRequired, AtLeast(1))
      .Attr("pooled_height", &DeformablePool::pooled_height, 1, AtLeast(1))
      .Attr("pooled_width", &DeformablePool::pooled_width, 1, AtLeast(1))
      .Attr("sample_per_part", &DeformablePool::sample_per_part, 1, Between(1, 1024))
      .Attr("group_size", &DeformablePool::group_size, {1, 1}, AtLeast(1))
      .Attr("part_size", &DeformablePool::part_size, kRequired, AtLeast(1))
      .Infer(InferDeformablePool)
      .Kernel(EmitDeformablePool)
      .Grad({.of = {"Input", "Trans"}, .reads = {"Input", "ROIs", "Trans"}})
      .Kernel(EmitDeformablePoolGrad);

  ops.Define<PerspectiveTransform>(
         "roi_perspective_transform",
         "Maps each quadrilateral of ROIs, clockwise from its top left corner, onto a rectangle of "
         "transformed_height and the same aspect ratio. Mask is 0 where nothing is sampled. The "
         "outputs Out2InIdx and Out2InWeights are not written.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .In("ROIs")
      .Out("Out")
      .Out("Mask", {.types = Types<int32_t>{}, .optional = true})
      .Out("TransformMatrix", kOptional)
      .Out("Out2InIdx", {.types = Types<int32_t>{}, .optional = true})
      .Out("Out2InWeights", kOptional)
      .Writes([](const PerspectiveTransform& /*attrs*/, std::string_view slot) {
        return !slot.starts_with("Out2In");
      })
      .Attr("spatial_scale", &PerspectiveTransform::spatial_scale, 1, Above(0))
      .Attr("transformed_height", &PerspectiveTransform::height, 1, AtLeast(1))
      .Attr("transformed_width", &PerspectiveTransform::width, 1, AtLeast(1))
      .Infer(InferPerspective)
      .Kernel(EmitPerspective)
      .Grad({.of = {"X"}, .reads = {"ROIs"}, .shapes = {"X"}})
      .Kernel(EmitPerspectiveGrad)
      .Linear();
}

}  // namespace skiff::ops
