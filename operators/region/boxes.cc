#include "operators/region/boxes.h"

#include <utility>

#include "operators/common/axes.h"
#include "operators/common/bodies.h"
#include "operators/common/definition.h"

namespace skiff::ops {
namespace {

// Paddle 1.8 has an input RoisLod, with the offsets of the images, where later releases have
// RoisNum.
bool TakesOffsets(std::string_view counts_slot) { return counts_slot == "RoisNum"; }

std::optional<Shape> CountsBetween(std::optional<Shape> offsets) {
  if (!offsets || offsets->empty()) return offsets;
  Require(offsets->front().MayBe(0), "RoisLod starts at {}, expected 0", offsets->front());
  Shape counts;
  for (size_t i = 1; i < offsets->size(); ++i) counts.push_back((*offsets)[i] - (*offsets)[i - 1]);
  return counts;
}

// How many boxes each image has; empty while that is unknown.
Shape BoxesPerImage(const RegionPool& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& boxes = ctx.In("ROIs");
  const bool by_offsets = TakesOffsets(attrs.counts_slot) && ctx.In("RoisLod");
  const Operand& counts = ctx.In(by_offsets ? "RoisLod" : attrs.counts_slot);
  Require(counts || !boxes.lod.empty(),
          "{} has no LoD and there is no input {}, so its boxes cannot be assigned to images",
          boxes, attrs.counts_slot);
  std::optional<Shape> per_image;
  if (counts) {
    per_image = by_offsets ? CountsBetween(ctx.Ints("RoisLod")) : ctx.Ints(attrs.counts_slot);
  } else if (boxes.lod.known()) {
    per_image = ToShape(boxes.lod.lengths().back());
  }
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

}  // namespace

OpDefiner<RegionPool> DefineRegionPool(OpRegistry& ops, std::string type, const char* counts_slot,
                                       std::string_view summary) {
  constexpr SlotOptions kPerImage{
      .rank = 1, .types = kIndices, .optional = true, .use = Use::kValues};
  auto op = ops.Define<RegionPool>(
                   std::move(type),
                   Format("{} The boxes per image come from {}, else from the LoD of ROIs.",
                          summary, counts_slot),
                   {.counts_slot = counts_slot})
                .Types(kFloats)
                .In("X", {.rank = 4})
                .In("ROIs", {.rank = 2})
                .In(counts_slot, kPerImage);
  if (TakesOffsets(counts_slot)) op.In("RoisLod", kPerImage);
  return op.Attr("spatial_scale", &RegionPool::spatial_scale, 1, Above(0))
      .Attr("pooled_height", &RegionPool::pooled_height, 1, AtLeast(1))
      .Attr("pooled_width", &RegionPool::pooled_width, 1, AtLeast(1));
}

Shape PooledShape(const RegionPool& attrs, const OpContext& ctx, Dim channels) {
  const Operand& boxes = ctx.In("ROIs");
  Require(boxes.dim(1).MayBe(4), "{} has the shape {}, expected rows of (x1, y1, x2, y2)", boxes,
          boxes.shape);
  BoxesPerImage(attrs, ctx);
  return {boxes.dim(0), channels, attrs.pooled_height, attrs.pooled_width};
}

Regions RegionsOf(const RegionPool& attrs, const Emitter& emit, const Operand& pooled) {
  return {{attrs.spatial_scale, attrs.sampling_ratio, attrs.aligned},
          ImageOf(emit.In("X"), Layout::kNCHW),
          ImageOf(pooled, Layout::kNCHW)};
}

BoxTables PrepareBoxes(const RegionPool& attrs, Emitter& emit) {
  return PrepareBoxes(emit, BoxesPerImage(attrs, emit));
}

BoxTables PrepareBoxes(Emitter& emit, const Shape& boxes_per_image) {
  const Operand& boxes = emit.In("ROIs");
  emit.Check(kFloats, boxes.numel(), IsFiniteBody{}, boxes,
             Format("{} has a corner that is not finite", boxes));
  Dims images;
  Dims starts = {0};
  for (int64_t image = 0; const Dim count : boxes_per_image) {
    images.insert(images.end(), static_cast<size_t>(count.value()), image++);
    starts.push_back(std::ssize(images));
  }
  return {emit.Table(images), emit.Table(starts)};
}

}  // namespace skiff::ops
