// sequence_slice and sequence_scatter, which address a part of each sequence.

#include "operators/common/strided_copy.h"
#include "operators/index/blocks.h"
#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// Returns the rows that sequence_slice takes from each sequence, or null if they are not known yet.
std::optional<std::vector<Interval>> FindSlices(const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  std::optional<std::vector<Interval>> slices = FindSequences(x);
  const std::optional<Dims> offsets = FindLengths(ctx, "Offset", CountSequences(x), x.dim(0));
  const std::optional<Dims> lengths = FindLengths(ctx, "Length", CountSequences(x), x.dim(0));
  if (!slices || !offsets || !lengths) return std::nullopt;
  for (size_t i = 0; Interval & rows : *slices) {
    const int64_t offset = (*offsets)[i];
    const int64_t length = (*lengths)[i];
    Require(length <= rows.size() - offset,
            "sequence {} of {} has {} rows, too few for {} from the offset {}", i, x, rows.size(),
            length, offset);
    rows = {rows.begin + offset, rows.begin + offset + length};
    ++i;
  }
  return slices;
}

void InferSequenceSlice(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const auto slices = FindSlices(ctx);
  TensorMeta out{ctx.In("X").dtype, ctx.In("X").shape, LoD::Unknown(1)};
  out.shape[0] = Dim();
  if (slices) {
    LoD::Level offsets = {0};
    for (const Interval& rows : *slices) offsets.push_back(offsets.back() + rows.size());
    out.shape[0] = offsets.back();
    out.lod = LoD::FromOffsets({offsets});
  }
  ctx.Output("Out", out);
}

Resampling<Picks> DescribeSequenceSlice(const NoAttrs& /*attrs*/, const OpContext& ctx) {
  Dims picks;
  for (const Interval& rows : FindSlices(ctx).value_or(std::vector<Interval>()))
    AppendAll(picks, rows);
  return PickRows(ctx.In("X"), std::move(picks));
}

void SequenceSliceGradBackward(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("Out@GRAD@GRAD",
           r.Reapply("sequence_slice", {{"X", WithLoDOf(r.In("X@GRAD@GRAD"), r.In("X"))}}));
}

// `x` is X, or a tensor of its shape.
void CheckScatter(const OpContext& ctx, const Operand& x) {
  const Operand& ids = ctx.In("Ids");
  Require(x.rank() > 0 && x.dim(0).MayBe(CountSequences(ids)),
          "{} has the shape {}, expected a row for each of the {} sequences of {}", x, x.shape,
          CountSequences(ids), ids);
  RequireNumel(ids, ids.dim(0));
  RequireNumel(ctx.In("Updates"), ids.dim(0));
}

void InferSequenceScatter(const NoAttrs& /*attrs*/, InferContext& ctx) {
  CheckScatter(ctx, ctx.In("X"));
  ctx.Output("Out", ctx.In("X"));
}

// Paddle's gradient operator is not given X.
void InferSequenceScatterGrad(const NoAttrs& /*attrs*/, InferContext& ctx) {
  CheckScatter(ctx, ctx.In("Out@GRAD"));
  ctx.Output("X@GRAD", ctx.In("Out@GRAD"));
  ctx.Output("Updates@GRAD", ctx.In("Updates"));
}

// Pairs each of Ids with the number of its sequence, which makes it a position in `matrix`.
Blocks ScatteredElements(Emitter& emit, Operand matrix) {
  const Operand& ids = emit.In("Ids");
  Dims owners;
  for (int64_t row = 0; const Interval& rows : SequencesOf(ids)) owners.resize(rows.end, row++);
  const Operand numbers = emit.Constant(LoDTensor::From({ids.numel()}, owners).Cast(ids.dtype));

  Operand pairs = emit.Scratch(ids.dtype, {ids.numel(), 2});
  const std::array<Walk::Axis, 1> column = {{{ids.numel(), 1, 2}}};
  EmitCopy(emit, {numbers.address, Walk::Over(column)}, pairs);
  EmitCopy(emit, {ids.address, Walk::Over(column)}, Advance(pairs, 1));
  pairs.slot = ids.slot;  // An error about an index then names Ids.
  pairs.name = ids.name;

  matrix.shape = {matrix.dim(0), matrix.numel(1, matrix.rank())};
  return Blocks::AtCoordinates(matrix, pairs);
}

void EmitSequenceScatter(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand& updates = emit.In("Updates");
  EmitCopyToUpdate(emit, emit.In("X"), out, {emit.In("Ids").address, updates.address});
  if (updates.numel() > 0) ScatteredElements(emit, out).EmitPut(emit, updates, out, Merge::kAdd);
}

void EmitSequenceScatterGrad(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& d_out = emit.In("Out@GRAD");
  if (const Operand& d_x = emit.Out("X@GRAD"); d_x && d_x.numel() > 0)
    EmitCopy(emit, Gather(d_out.address, {d_x.numel()}, {1}), d_x);
  if (const Operand& d_updates = emit.Out("Updates@GRAD"); d_updates && d_updates.numel() > 0)
    ScatteredElements(emit, d_out).EmitTake(emit, d_out, d_updates, /*tuned=*/false);
}

void SequenceScatterGradBackward(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term dd_x = r.In("X@GRAD@GRAD");
  const Term dd_updates = r.In("Updates@GRAD@GRAD");
  const Term base = dd_x ? dd_x : FullLike(r.In("Out@GRAD"), 0);
  r.Output(
      "Out@GRAD@GRAD",
      dd_updates ? r.Reapply("sequence_scatter", {{"X", base}, {"Updates", dd_updates}}) : base);
}

}  // namespace

void RegisterSequenceIndexing(OpRegistry& ops) {
  constexpr SlotOptions kPerSequence{.types = kIndices, .use = Use::kValues};
  AsResampling<DescribeSequenceSlice>(
      ops.Define("sequence_slice", "Length[i] rows of sequence i, from its row Offset[i] on.")
          .In("X")
          .In("Offset", kPerSequence)
          .In("Length", kPerSequence)
          .Out("Out")
          .Infer(InferSequenceSlice),
      {.of = {"X"}, .shapes = {"X"}})
      .Backward(SequenceSliceGradBackward);

  ops.Define("sequence_scatter",
             "X, with sequence i of Updates added to row i, at the columns in sequence i of Ids.")
      .Types(kNumbers)
      .In("X")
      .In("Ids", {.types = kIndices})
      .In("Updates")
      .Out("Out")
      .Infer(InferSequenceScatter)
      .Kernel(EmitSequenceScatter)
      .Grad({.of = {"X", "Updates"}, .reads = {"Ids"}, .shapes = {"Updates"}})
      .Infer(InferSequenceScatterGrad)
      .Kernel(EmitSequenceScatterGrad)
      .Backward(SequenceScatterGradBackward);
}

}  // namespace skiff::ops
