// The anchor boxes that detectors start from: prior_box, density_prior_box and anchor_generator.
// They differ only in the boxes of one cell, which each operator lists as corners relative to the
// cell's centre.

#include <algorithm>
#include <cmath>

#include "operators/detection/bodies.h"
#include "operators/detection/family.h"

namespace skiff::ops {
namespace {

using Floats = std::vector<float>;
using Reach = std::vector<double>;

struct Anchors {
  Floats sizes, max_sizes, ratios, variances, stride;
  Dims densities;
  float step_w, step_h, offset;
  bool flip, clip, max_second, flatten;
};

// Real models have a density of at most a few dozen.
constexpr int64_t kMaxDensity = 256;

void AddBox(Reach& reach, double width, double height, double x = 0, double y = 0) {
  reach.insert(reach.end(), {x - width / 2, y - height / 2, x + width / 2, y + height / 2});
}

void OutputBoxes(const Anchors& attrs, InferContext& ctx, std::string_view slot, Dim per_cell) {
  Require(attrs.variances.size() == 4, "variances has {} values, expected 4",
          attrs.variances.size());
  const Operand& x = ctx.In("Input");
  Shape shape = {x.dim(2), x.dim(3), per_cell, 4};
  if (attrs.flatten) shape = {x.dim(2) * x.dim(3) * per_cell, 4};
  ctx.Output(slot, {x.dtype, shape});
  ctx.Output("Variances", {x.dtype, shape});
}

void EmitBoxes(const Anchors& attrs, Emitter& emit, std::string_view slot, AnchorBody body,
               const Reach& reach) {
  body.columns = emit.In("Input").size(3);
  body.per_cell = std::ssize(reach) / 4;
  emit.Map(kFloats, emit.Out(slot).numel(), body, emit.Out(slot), emit.Table(reach));
  if (const Operand& variances = emit.Out("Variances")) {
    const Floats& v = attrs.variances;
    emit.Map(kFloats, variances.numel(), VariancesBody{{v[0], v[1], v[2], v[3]}}, variances);
  }
}

// Returns the body for boxes that are measured in fractions of the input Image.
AnchorBody GridOverImage(const Anchors& attrs, const Emitter& emit) {
  const auto extent = [&](const char* slot, int axis) {
    return static_cast<float>(emit.In(slot).size(axis));
  };
  const std::array unit = {extent("Image", 3), extent("Image", 2)};
  std::array step = {attrs.step_w, attrs.step_h};
  if (step[0] == 0 || step[1] == 0)
    step = {unit[0] / extent("Input", 3), unit[1] / extent("Input", 2)};
  return {0, 0, step, {attrs.offset * step[0], attrs.offset * step[1]}, unit, false, attrs.clip};
}

Reach PriorReach(const Anchors& attrs) {
  Require(attrs.max_sizes.empty() || attrs.max_sizes.size() == attrs.sizes.size(),
          "max_sizes has {} values, but min_sizes has {}", attrs.max_sizes.size(),
          attrs.sizes.size());
  Floats ratios = {1};
  for (const float ratio : attrs.ratios) {
    if (std::ranges::any_of(ratios, [&](float met) { return std::abs(ratio - met) < 1e-6; }))
      continue;
    ratios.push_back(ratio);
    if (attrs.flip) ratios.push_back(1 / ratio);
  }
  Reach reach;
  for (size_t i = 0; i < attrs.sizes.size(); ++i) {
    const double size = attrs.sizes[i];
    for (size_t r = 0; r < ratios.size(); ++r) {
      AddBox(reach, size * std::sqrt(ratios[r]), size / std::sqrt(ratios[r]));
      if (attrs.max_sizes.empty() || r != (attrs.max_second ? 0 : ratios.size() - 1)) continue;
      const double larger = std::sqrt(size * attrs.max_sizes[i]);
      AddBox(reach, larger, larger);
    }
  }
  return reach;
}

void InferPriors(const Anchors& attrs, InferContext& ctx) {
  OutputBoxes(attrs, ctx, "Boxes", std::ssize(PriorReach(attrs)) / 4);
}

void EmitPriors(const Anchors& attrs, Emitter& emit) {
  EmitBoxes(attrs, emit, "Boxes", GridOverImage(attrs, emit), PriorReach(attrs));
}

void InferDensePriors(const Anchors& attrs, InferContext& ctx) {
  Require(attrs.densities.size() == attrs.sizes.size(),
          "densities has {} values, but fixed_sizes has {}", attrs.densities.size(),
          attrs.sizes.size());
  Dim places = 0;
  for (const int64_t density : attrs.densities) places = places + density * density;
  OutputBoxes(attrs, ctx, "Boxes", places * std::ssize(attrs.ratios));
}

void EmitDensePriors(const Anchors& attrs, Emitter& emit) {
  AnchorBody body = GridOverImage(attrs, emit);
  body.clip_outwards = true;
  // Paddle spaces the boxes by a whole number of pixels.
  const double span = std::trunc((body.step[0] + body.step[1]) / 2);
  Reach reach;
  for (size_t i = 0; i < attrs.sizes.size(); ++i) {
    const int64_t density = attrs.densities[i];
    const double shift = std::trunc(span / static_cast<double>(density));
    const auto at = [&](int64_t k) { return (static_cast<double>(k) + 0.5) * shift - span / 2; };
    for (const float ratio : attrs.ratios) {
      for (int64_t k = 0; k < density * density; ++k) {
        AddBox(reach, attrs.sizes[i] * std::sqrt(ratio), attrs.sizes[i] / std::sqrt(ratio),
               at(k % density), at(k / density));
      }
    }
  }
  EmitBoxes(attrs, emit, "Boxes", body, reach);
}

void InferAnchors(const Anchors& attrs, InferContext& ctx) {
  Require(attrs.stride.size() == 2, "stride has {} values, expected 2", attrs.stride.size());
  OutputBoxes(attrs, ctx, "Anchors", std::ssize(attrs.sizes) * std::ssize(attrs.ratios));
}

void EmitAnchors(const Anchors& attrs, Emitter& emit) {
  const std::array step = {attrs.stride[0], attrs.stride[1]};
  Reach reach;
  for (const float ratio : attrs.ratios) {
    const float width = std::round(std::sqrt(step[0] * step[1] / ratio));
    const float height = std::round(width * ratio);
    for (const float size : attrs.sizes)
      AddBox(reach, size / step[0] * width - 1, size / step[1] * height - 1);
  }
  const std::array first = {attrs.offset * (step[0] - 1), attrs.offset * (step[1] - 1)};
  EmitBoxes(attrs, emit, "Anchors", {0, 0, step, first, {1, 1}, false, false}, reach);
}

OpDefiner<Anchors> DefineAnchors(OpRegistry& ops, const char* type, const char* output,
                                 const char* summary) {
  return ops.Define<Anchors>(type, summary)
      .Types(kFloats)
      .In("Input", {.rank = 4, .use = Use::kShape})
      .Out(output)
      .Out("Variances", kOptional)
      .Attr("variances", &Anchors::variances, kRequired)
      .Attr("offset", &Anchors::offset, 0.5f);
}

OpDefiner<Anchors> DefinePriors(OpRegistry& ops, const char* type, const char* summary) {
  return DefineAnchors(ops, type, "Boxes", summary)
      .In("Image", {.rank = 4, .types = kAllTypes, .use = Use::kShape})
      .Attr("step_w", &Anchors::step_w, 0, AtLeast(0))
      .Attr("step_h", &Anchors::step_h, 0, AtLeast(0))
      .Attr("clip", &Anchors::clip, true);
}

}  // namespace

void RegisterAnchors(OpRegistry& ops) {
  DefinePriors(ops, "prior_box",
               "SSD's boxes around each cell of Input, as [H, W, boxes, 4] in fractions of Image. "
               "Steps of 0 spread the cells over Image.")
      .Attr("min_sizes", &Anchors::sizes, kRequired, Above(0))
      .Attr("max_sizes", &Anchors::max_sizes, {}, Above(0))
      .Attr("aspect_ratios", &Anchors::ratios, {}, Above(0))
      .Attr("flip", &Anchors::flip, true)
      .Attr("min_max_aspect_ratios_order", &Anchors::max_second, false)
      .Infer(InferPriors)
      .Kernel(EmitPriors);

  DefinePriors(ops, "density_prior_box",
               "Like prior_box, with each size repeated density × density times within a cell.")
      .Attr("fixed_sizes", &Anchors::sizes, {}, Above(0))
      .Attr("fixed_ratios", &Anchors::ratios, {}, Above(0))
      .Attr("densities", &Anchors::densities, {}, Between(1, kMaxDensity))
      .Attr("flatten_to_2d", &Anchors::flatten, false)
      .Infer(InferDensePriors)
      .Kernel(EmitDensePriors);

  DefineAnchors(ops, "anchor_generator", "Anchors",
                "Faster R-CNN's boxes around each cell of Input, as [H, W, boxes, 4] in pixels. "
                "stride is the width, then the height.")
      .Attr("anchor_sizes", &Anchors::sizes, kRequired, Above(0))
      .Attr("aspect_ratios", &Anchors::ratios, kRequired, Above(0))
      .Attr("stride", &Anchors::stride, {16, 16}, Above(0))
      .Infer(InferAnchors)
      .Kernel(EmitAnchors);
}

}  // namespace skiff::ops
