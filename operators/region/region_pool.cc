// prroi_pool, roi_align, roi_pool and psroi_pool: each cuts boxes out of a feature map, and pools
// every box to the same number of bins.

#include <utility>

#include "operators/common/axes.h"
#include "operators/families.h"
#include "operators/region/bodies.h"
#include "operators/region/fast_separable.h"

namespace skiff::ops {
namespace {

struct RegionPool {
  std::string_view counts_slot;
  float spatial_scale = 1;
  int64_t pooled_height = 1;
  int64_t pooled_width = 1;
  std::optional<int64_t> output_channels{};
  int64_t sampling_ratio = -1;
  bool aligned = false;
};

// How many boxes each image has; empty while that is unknown.
Shape BoxesPerImage(const RegionPool& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& boxes = ctx.In("ROIs");
  const Operand& counts = ctx.In(attrs.counts_slot);
  Require(counts || !boxes.lod.empty(),
          "{} has no LoD and there is no input {}, so nothing says which image a box is in", boxes,
          attrs.counts_slot);
  const std::optional<Shape> per_image =
      counts
          ? ctx.Ints(attrs.counts_slot)
          : (boxes.lod.known() ? std::optional(ToShape(boxes.lod.lengths().back())) : std::nullopt);
  if (!per_image) return {};

  const Operand& source = counts ? counts : boxes;
  Require(x.dim(0).MayBe(std::ssize(*per_image)), "{} has boxes for {} images, but {} has {}",
          source, per_image->size(), x, x.dim(0));
  Dim total = 0;
  for (const Dim count : *per_image) {
    Require(count.MayBeAtLeast(0), "{} holds the negative count {}", source, count);
    total = total + count;
  }
  Require(total.MayBe(boxes.dim(0)), "{} adds up to {}, but {} has {} rows", source, total, boxes,
          boxes.dim(0));
  return *per_image;
}

Shape PooledShape(const RegionPool& attrs, const OpContext& ctx, Dim channels) {
  const Operand& boxes = ctx.In("ROIs");
  Require(boxes.dim(1).MayBe(4), "{} has the shape {}, expected rows of (x1, y1, x2, y2)", boxes,
          boxes.shape);
  BoxesPerImage(attrs, ctx);
  return {boxes.dim(0), channels, attrs.pooled_height, attrs.pooled_width};
}

void InferRegionPool(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim channels = attrs.output_channels ? *attrs.output_channels : x.dim(1);
  Require(channels.MayBe(x.dim(1)), "output_channels is {}, but {} has {} channels", channels, x,
          x.dim(1));
  ctx.Output("Out", {x.dtype, PooledShape(attrs, ctx, x.dim(1))});
}

void InferRoiPool(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Shape shape = PooledShape(attrs, ctx, x.dim(1));
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("Argmax", {DType::kInt64, shape});
}

void InferPsRoiPool(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim channels = attrs.output_channels.value_or(0);
  Require(channels.MayBeAtLeast(1), "output_channels must be given, and be at least 1");
  const Dim needed = channels * attrs.pooled_height * attrs.pooled_width;
  Require(needed.MayBe(x.dim(1)),
          "{} has {} channels, but output_channels × pooled_height × pooled_width is {}", x,
          x.dim(1), needed);
  ctx.Output("Out", {x.dtype, PooledShape(attrs, ctx, channels)});
}

Regions RegionsOf(const RegionPool& attrs, const Emitter& emit) {
  return {{attrs.spatial_scale, attrs.sampling_ratio, attrs.aligned},
          ImageOf(emit.In("X"), Layout::kNCHW),
          ImageOf(emit.Out("Out"), Layout::kNCHW)};
}

// Emits the check of the boxes, and returns the table of the image that each is in.
Typed<int64_t> PrepareBoxes(const RegionPool& attrs, Emitter& emit) {
  const Operand& boxes = emit.In("ROIs");
  emit.Check(kFloats, boxes.numel(), IsFiniteBody{}, boxes,
             Format("{} has a corner that is not finite", boxes));
  Dims images;
  int64_t image = 0;
  for (const Dim count : BoxesPerImage(attrs, emit)) {
    images.insert(images.end(), static_cast<size_t>(count.value()), image++);
  }
  return emit.Table(images);
}

template <typename Body>
void EmitRegionPool(const RegionPool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), Body{RegionsOf(attrs, emit)}, emit.In("X"), emit.In("ROIs"),
           PrepareBoxes(attrs, emit), out);
}

void EmitRoiPool(const RegionPool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), RoiPoolBody{RegionsOf(attrs, emit)}, emit.In("X"), emit.In("ROIs"),
           PrepareBoxes(attrs, emit), out, emit.Out("Argmax").As<int64_t>());
}

template <typename Taps>
bool TryFastSeparable(const RegionPool& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  EmitFastSeparable<Taps>(emit, RegionsOf(attrs, emit), PrepareBoxes(attrs, emit));
  return true;
}

OpDefiner<RegionPool> DefineRegionPool(OpRegistry& ops, std::string type, const char* counts_slot,
                                       std::string_view summary) {
  return ops
      .Define<RegionPool>(std::move(type),
                          Format("{} The boxes per image come from {}, else from the LoD of ROIs.",
                                 summary, counts_slot),
                          {.counts_slot = counts_slot})
      .Types(kFloats)
      .In("X", {.rank = 4})
      .In("ROIs", {.rank = 2})
      .In(counts_slot, {.rank = 1, .types = kIndices, .optional = true, .use = Use::kValues})
      .Out("Out")
      .Attr("spatial_scale", &RegionPool::spatial_scale, 1, Above(0))
      .Attr("pooled_height", &RegionPool::pooled_height, 1, AtLeast(1))
      .Attr("pooled_width", &RegionPool::pooled_width, 1, AtLeast(1));
}

}  // namespace

void RegisterRegionPooling(OpRegistry& ops) {
  DefineRegionPool(ops, "prroi_pool", "BatchRoINums",
                   "The exact mean of the interpolated map over each bin of each box.")
      .Attr("output_channels", &RegionPool::output_channels)
      .Infer(InferRegionPool)
      .Kernel(EmitRegionPool<SeparableBody<PreciseTaps>>)
      .Fast(TryFastSeparable<PreciseTaps>);

  DefineRegionPool(ops, "roi_align", "RoisNum",
                   "The mean of bilinear samples in each bin of each box, as in torchvision.")
      .Attr("sampling_ratio", &RegionPool::sampling_ratio, -1, AtMost(1024))
      .Attr("aligned", &RegionPool::aligned, false)
      .Infer(InferRegionPool)
      .Kernel(EmitRegionPool<SeparableBody<AlignTaps>>)
      .Fast(TryFastSeparable<AlignTaps>);

  DefineRegionPool(ops, "roi_pool", "RoisNum",
                   "The maximum in each bin of each box, rounded to whole pixels. Argmax is its "
                   "h × W + w, or -1.")
      .Out("Argmax", {.types = Types<int64_t>{}, .optional = true})
      .Infer(InferRoiPool)
      .Kernel(EmitRoiPool);

  DefineRegionPool(ops, "psroi_pool", "RoisNum",
                   "The mean in each bin of each box, every bin from channels of its own. It "
                   "needs output_channels.")
      .Attr("output_channels", &RegionPool::output_channels)
      .Infer(InferPsRoiPool)
      .Kernel(EmitRegionPool<PsRoiPoolBody>);
}

}  // namespace skiff::ops
