#include "operators/tensor/concat.h"

#include <algorithm>
#include <array>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/tensor/arguments.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

std::optional<int> AxisOf(const Concat& attrs, const OpContext& ctx) {
  return AxisFrom(ctx, "AxisTensor", attrs.axis, ctx.In("X").rank());
}

// Concatenates the LoDs of the parts. The result is empty unless all have the same number of
// levels.
LoD JoinSequences(std::span<const Operand> parts) {
  const int levels = parts.front().lod.levels();
  std::vector<LoD::Level> lengths(static_cast<size_t>(levels));
  for (const Operand& part : parts) {
    if (part.lod.levels() != levels) return {};
    if (!part.lod.known()) return LoD::Unknown(levels);
    const std::vector<LoD::Level> own = part.lod.lengths();
    for (size_t i = 0; i < own.size(); ++i) {
      lengths[i].insert(lengths[i].end(), own[i].begin(), own[i].end());
    }
  }
  return LoD::FromLengths(lengths);
}

void InferConcat(const Concat& attrs, InferContext& ctx) {
  const std::span<const Operand> parts = ctx.InList("X");
  const Operand& first = parts.front();
  const std::optional<int> axis = AxisOf(attrs, ctx);
  if (!axis) return;

  Shape shape = first.shape;
  for (const Operand& part : parts.subspan(1)) {
    bool fits = part.rank() == first.rank();
    for (int i = 0; fits && i < first.rank(); ++i) {
      Dim& extent = shape[static_cast<size_t>(i)];
      fits = i == *axis || extent.MayBe(part.dim(i));
      extent = i == *axis ? extent + part.dim(i) : extent.Or(part.dim(i));
    }
    Require(fits, "{} has the shape {} and {} has {}, which may differ only in axis {}", first,
            first.shape, part, part.shape, *axis);
  }
  ctx.Output("Out", {first.dtype, shape, *axis == 0 ? JoinSequences(parts) : first.lod});
}

template <auto kEmitCopy>
void EmitConcat(const Concat& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const int axis = AxisOf(attrs, emit).value_or(0);
  const int64_t rows = out.numel(0, axis);
  const int64_t out_width = out.numel(axis, out.rank());
  int64_t column = 0;
  for (const Operand& part : emit.InList("X")) {
    const int64_t width = part.numel(axis, part.rank());
    if (width == 0) continue;
    const std::array<Walk::Axis, 2> axes = {{{rows, width, out_width}, {width, 1, 1}}};
    kEmitCopy(emit, {part.address, Walk::Over(axes)}, Advance(out, column));
    column += width;
  }
}

template <auto kEmitCopy>
void EmitConcatGrad(const Concat& attrs, Emitter& emit) {
  const Operand& whole = emit.In("Out@GRAD");
  const std::span<const Operand> parts = emit.OutList("X@GRAD");
  Require(parts.size() == emit.InList("X").size(), "X@GRAD has fewer variables than X");
  const int axis = AxisOf(attrs, emit).value_or(0);
  int64_t column = 0;
  for (const Operand& part : parts) {
    const int64_t width = part.numel(axis, part.rank());
    if (width > 0 && part.name != kNoVariable) {
      kEmitCopy(emit,
                Gather(Advance(whole, column).address, {whole.numel(0, axis), width},
                       {whole.numel(axis, whole.rank()), 1}),
                part);
    }
    column += width;
  }
}

}  // namespace

void RegisterConcat(OpRegistry& ops) {
  ops.Define<Concat>("concat", "Joins tensors along an axis; along the first, their LoDs too.")
      .In("X", {.list = true})
      .In("AxisTensor", kIntsTensor)
      .Out("Out")
      .Attr("axis", &Concat::axis, 0)
      .Ignore("num")  // Paddle's gradient of split is a concat with the attributes of both.
      .Ignore("sections")
      .Infer(InferConcat)
      .Kernel(EmitConcat<EmitCopy>)
      .Fast(Always<EmitConcat<EmitFastCopy>>)
      .Gpu(Always<EmitConcat<EmitFastCopy>>)
      .ChannelsLast(MoveAxis, /*unless=*/"AxisTensor")
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitConcatGrad<EmitCopy>)
      .Fast(Always<EmitConcatGrad<EmitFastCopy>>)
      .Gpu(Always<EmitConcatGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace skiff::ops
