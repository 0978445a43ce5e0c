// sequence_reverse and sequence_concat, which put rows into another order.

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

void InferReverse(const NoAttrs& /*attrs*/, InferContext& ctx) {
  FindSequences(ctx.In("X"));
  ctx.Output("Y", ctx.In("X"));
}

template <bool kTuned>
void EmitReverse(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("X");
  Dims picks;
  for (const Interval& rows : SequencesOf(x)) {
    AppendAll(picks, rows);
    std::reverse(picks.end() - rows.size(), picks.end());
  }
  EmitResampled(emit, PickRows(x, std::move(picks)), x, emit.Out("Y"), kTuned);
}

void ReverseGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("X@GRAD", WithLoDOf(r.In("Y@GRAD"), r.In("X")).Then("sequence_reverse"));
}

void InferConcat(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& first = ctx.In("X");
  const Dim count = CountSequences(first);
  Shape shape = first.shape;
  Dim rows = 0;
  Dims lengths(count.Or(0).value());
  bool known = count.known();
  for (const Operand& part : ctx.InList("X")) {
    Require(CountSequences(part).MayBe(count), "{} has {} sequences, but {} has {}", part,
            CountSequences(part), first, count);
    shape[0] = part.dim(0);
    RequireShape(part, shape);
    rows = rows + part.dim(0);
    known &= part.lod.known();
    if (!known) continue;
    std::ranges::transform(lengths, part.lod.lengths().back(), lengths.begin(), std::plus());
  }
  shape[0] = rows;
  ctx.Output("Out", {first.dtype, shape, known ? LoD::FromLengths({lengths}) : LoD::Unknown(1)});
}

// Returns, for each row of each part, its row in Out.
std::vector<Dims> Destinations(std::span<const Operand> parts) {
  std::vector<Dims> destinations(parts.size());
  int64_t next = 0;
  for (size_t i = 1; i < parts.front().lod.offsets().back().size(); ++i) {
    for (size_t part = 0; part < parts.size(); ++part) {
      const LoD::Level& offsets = parts[part].lod.offsets().back();
      const int64_t first = std::exchange(next, next + offsets[i] - offsets[i - 1]);
      AppendAll(destinations[part], {first, next});
    }
  }
  return destinations;
}

// Concatenates the parts, and then gathers the rows in order.
template <bool kTuned>
void EmitConcat(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const std::span<const Operand> parts = emit.InList("X");
  const Operand stacked = emit.Scratch(out.dtype, out.sizes());
  Dims picks(out.size(0));
  int64_t row = 0;
  for (size_t i = 0; const Dims& destinations : Destinations(parts)) {
    const Operand& part = parts[i++];
    if (part.numel() == 0) continue;
    EmitFastCopy(emit, Gather(part.address, {part.numel()}, {1}),
                 Advance(stacked, row * out.numel(1, out.rank())));
    for (const int64_t destination : destinations) picks[destination] = row++;
  }
  EmitResampled(emit, PickRows(stacked, std::move(picks)), stacked, out, kTuned);
}

template <bool kTuned>
void EmitConcatGrad(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& whole = emit.In("Out@GRAD");
  const std::vector<Dims> destinations = Destinations(emit.InList("X"));
  for (size_t i = 0; const Operand& part : emit.OutList("X@GRAD")) {
    EmitResampled(emit, PickRows(whole, destinations[i++]), whole, part, kTuned);
  }
}

// The operator is linear, but a cotangent may lack the LoD of its part.
void ConcatGradBackward(const NoAttrs& /*attrs*/, Recipe& r) {
  const std::vector<Term> parts = r.InList("X");
  std::vector<Term> directions = r.InList("X@GRAD@GRAD");
  directions.resize(parts.size());
  std::vector<Recipe::Argument> inputs;
  inputs.reserve(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Term direction = directions[i] ? directions[i] : FullLike(parts[i], 0);
    inputs.push_back({"X", WithLoDOf(direction, parts[i])});
  }
  r.Output("Out@GRAD@GRAD", r.Apply("sequence_concat", inputs));
}

}  // namespace

void RegisterSequenceReorderings(OpRegistry& ops) {
  ops.Define("sequence_reverse", "The rows of each sequence, last first.")
      .In("X")
      .Out("Y")
      .Infer(InferReverse)
      .Kernel(EmitReverse<false>)
      .Fast(Always<EmitReverse<true>>)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Recipe(ReverseGrad);

  ops.Define("sequence_concat", "Sequence i of Out is sequence i of each X, in turn.")
      .In("X", {.list = true})
      .Out("Out")
      .Infer(InferConcat)
      .Kernel(EmitConcat<false>)
      .Fast(Always<EmitConcat<true>>)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitConcatGrad<false>)
      .Fast(Always<EmitConcatGrad<true>>)
      .Backward(ConcatGradBackward);
}

}  // namespace skiff::ops
