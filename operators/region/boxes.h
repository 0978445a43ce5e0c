// What prroi_pool, roi_align, roi_pool and psroi_pool share: each cuts boxes out of a feature map,
// and pools every box to the same number of bins.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "operators/region/bodies.h"
#include "skiff/op_registry.h"

namespace skiff::ops {

struct RegionPool {
  std::string_view counts_slot;
  float spatial_scale = 1;
  int64_t pooled_height = 1;
  int64_t pooled_width = 1;
  std::optional<int64_t> output_channels{};
  int64_t sampling_ratio = -1;
  bool aligned = false;
};

// Declares the inputs and the attributes that all four have.
OpDefiner<RegionPool> DefineRegionPool(OpRegistry& ops, std::string type, const char* counts_slot,
                                       std::string_view summary);

// Checks that the boxes match the images, and returns the output's shape.
Shape PooledShape(const RegionPool& attrs, const OpContext& ctx, Dim channels);

// `pooled` is Out, or a tensor of its shape.
Regions RegionsOf(const RegionPool& attrs, const Emitter& emit, const Operand& pooled);

struct BoxTables {
  Typed<int64_t> images;  // the image that each box is in
  Typed<int64_t> starts;  // each image's first box, and then the number of boxes
};

// Emits the check of the corners.
BoxTables PrepareBoxes(const RegionPool& attrs, Emitter& emit);
BoxTables PrepareBoxes(Emitter& emit, const Shape& boxes_per_image);

template <typename Body>
void EmitRegionPool(const RegionPool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), Body{RegionsOf(attrs, emit, out)}, emit.In("X"), emit.In("ROIs"),
           PrepareBoxes(attrs, emit).images, out);
}

}  // namespace skiff::ops
