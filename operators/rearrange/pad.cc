// pad, pad2d and pad3d.

#include "operators/rearrange/pad.h"

#include <algorithm>

#include "operators/rearrange/family.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {
namespace {

// Returns the padding of each axis of a tensor of `rank`.
std::vector<Padding> PaddingsOf(const Pad& attrs, const OpContext& ctx, int rank) {
  const int axes = attrs.spatial_axes == 0 ? rank : attrs.spatial_axes;
  const Shape unknown(2 * static_cast<size_t>(axes));
  const Shape given = attrs.spatial_axes == 0
                          ? Shape(attrs.paddings.begin(), attrs.paddings.end())
                          : IntsFrom(ctx, {"Paddings"}, attrs.paddings).value_or(unknown);
  Require(given.size() == unknown.size(), "paddings is {}, expected {} values", given,
          unknown.size());
  std::vector<Padding> paddings;
  for (size_t i = 0; i < given.size(); i += 2) paddings.push_back({given[i], given[i + 1]});
  if (attrs.spatial_axes == 0) return paddings;
  if (attrs.spatial_axes == 3) std::ranges::reverse(paddings);
  paddings.insert(paddings.begin(), attrs.layout == Layout::kNCHW ? 2 : 1, {0, 0});
  paddings.resize(static_cast<size_t>(rank), {0, 0});
  return paddings;
}

void InferPad(const Pad& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape shape = x.shape;
  for (size_t axis = 0; const auto& [before, after] : PaddingsOf(attrs, ctx, x.rank())) {
    Dim& extent = shape[axis++];
    for (const Dim side : {before, after}) {
      const Dim least = attrs.border == Border::kReflect ? side + 1 : 1;
      const bool reads = attrs.border != Border::kConstant && side.Or(0).value() > 0;
      Require(!reads || extent.MayBeAtLeast(least.value()),
              "{} has the shape {}, which is too small for a padding of {} in this mode", x,
              x.shape, side);
    }
    extent = extent + before + after;
    Require(extent.MayBeAtLeast(0),
            "{} has the shape {}, which is too small for the negative padding of {} and {}", x,
            x.shape, before, after);
  }
  ctx.Output("Out", {x.dtype, shape, x.lod});
}

// Returns the source slice for a position, which may be outside [0, extent).
int64_t SourceOf(Border border, int64_t at, int64_t extent) {
  if (at >= 0 && at < extent) return at;
  switch (border) {
    case Border::kConstant: return kNoSlice;
    case Border::kReflect: return at < 0 ? -at : 2 * (extent - 1) - at;
    case Border::kReplicate: return at < 0 ? 0 : extent - 1;
    default: return (at % extent + extent) % extent;
  }
}

template <bool kTuned>
void EmitPad(const Pad& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand filler = emit.Constant(LoDTensor::From<float>({1}, {attrs.value}).Cast(x.dtype));
  EmitResampled(emit, PaddingOf(x, PaddingsOf(attrs, emit, x.rank()), attrs.border), x,
                emit.Out("Out"), kTuned, filler);
}

bool PadChannelsLast(Pad& attrs) {
  if (attrs.spatial_axes != 0) return SwitchLayout(attrs);
  if (attrs.paddings.size() != 8) return false;
  std::rotate(attrs.paddings.begin() + 2, attrs.paddings.begin() + 4, attrs.paddings.end());
  return true;
}

// Paddle's pad_grad is not given X.
void InferPadGrad(const Pad& attrs, InferContext& ctx) {
  const Operand& cotangent = ctx.In("Out@GRAD");
  Shape shape = cotangent.shape;
  for (size_t axis = 0; const auto& [before, after] : PaddingsOf(attrs, ctx, cotangent.rank())) {
    shape[axis] = shape[axis] - before - after;
    ++axis;
  }
  ctx.Output("X@GRAD", {cotangent.dtype, shape, cotangent.lod});
}

Resampling<Picks> DescribeForGrad(const Pad& attrs, const Emitter& emit) {
  const Operand& x = emit.Out("X@GRAD");
  return PaddingOf(x, PaddingsOf(attrs, emit, x.rank()), attrs.border);
}

// Apart from its constant value, padding is linear.
void PadGradBackward(const Pad& attrs, Recipe& r) {
  const std::string type = attrs.spatial_axes == 0 ? "pad" : Format("pad{}d", attrs.spatial_axes);
  std::vector<AttrDesc> with_zeros = r.op().attrs;
  std::erase_if(with_zeros, [](const AttrDesc& attr) { return attr.name.ends_with("value"); });
  r.Output("Out@GRAD@GRAD",
           r.Apply(type, {{"X", r.In("X@GRAD@GRAD")}, {"Paddings", r.In("Paddings")}}, with_zeros));
}

OpDefiner<Pad> DefinePad(OpRegistry& ops, std::string type, int spatial_axes, std::string summary) {
  auto op = ops.Define<Pad>(std::move(type), std::move(summary), {.spatial_axes = spatial_axes});
  op.In("X", {.rank = spatial_axes == 0 ? kAnyRank : spatial_axes + 2});
  if (spatial_axes != 0) op.In("Paddings", kIntsTensor);
  return op.Out("Out")
      .Attr("paddings", &Pad::paddings, Dims(2 * static_cast<size_t>(spatial_axes)))
      .Infer(InferPad)
      .Kernel(EmitPad<false>)
      .Fast(Always<EmitPad<true>>)
      .ChannelsLast(PadChannelsLast);
}

OpDefiner<Pad> DefineGrad(OpDefiner<Pad> op, const GradSlots& slots) {
  return WithResampledGrad<DescribeForGrad>(op, slots).Backward(PadGradBackward);
}

}  // namespace

Resampling<Picks> PaddingOf(const Operand& x, std::span<const Padding> paddings, Border border) {
  const auto is_plain = [&](int axis) {
    return paddings[axis].before.Is(0) && paddings[axis].after.Is(0);
  };
  int first = 0;
  int end = x.rank();
  while (first < end && is_plain(first)) ++first;
  while (first < end && is_plain(end - 1)) --end;
  if (first == end) return {.inner = x.numel()};

  Resampling<Picks> resampling{.outer = x.numel(0, first), .inner = x.numel(end, x.rank())};
  for (int axis = first; axis < end; ++axis) {
    const int64_t before = paddings[axis].before.value();
    Picks picks{x.size(axis), Dims(before + x.size(axis) + paddings[axis].after.value())};
    for (int64_t i = 0; i < picks.size(); ++i) {
      picks.sources[i] = SourceOf(border, i - before, picks.extent);
    }
    resampling.Append(std::move(picks));
  }
  return resampling;
}

void RegisterPads(OpRegistry& ops) {
  using enum Border;
  const GradSlots with_shape{.of = {"X"}, .shapes = {"X"}};
  DefineGrad(DefinePad(ops, "pad", 0,
                       "Surrounds X with pad_value. paddings is [before, after] for each axis, and "
                       "a negative one crops.")
                 .Attr("pad_value", &Pad::value, 0)
                 .OrVariable(),
             {.of = {"X"}})
      .Infer(InferPadGrad);

  DefineGrad(DefinePad(ops, "pad2d", 2,
                       "Pads images by [top, bottom, left, right]. Paddings replaces paddings.")
                 .Attr("pad_value", &Pad::value, 0)
                 .Choice("mode", &Pad::border,
                         {{"constant", kConstant}, {"reflect", kReflect}, {"edge", kReplicate}})
                 .Choice("data_format", &Pad::layout, kLayoutNames),
             with_shape);

  DefineGrad(DefinePad(ops, "pad3d", 3,
                       "Pads volumes by [left, right, top, bottom, front, back]. Paddings replaces "
                       "paddings.")
                 .Attr("value", &Pad::value, 0)
                 .Choice("mode", &Pad::border,
                         {{"constant", kConstant},
                          {"reflect", kReflect},
                          {"replicate", kReplicate},
                          {"circular", kCircular}})
                 .Choice("data_format", &Pad::layout,
                         {{"NCDHW", Layout::kNCHW}, {"NDHWC", Layout::kNHWC}}),
             with_shape);
}

}  // namespace skiff::ops
