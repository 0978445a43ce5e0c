#include "operators/recurrent/recurrence.h"

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {

std::vector<WeightPart> PartsOfWeight(const Cell& cell) {
  if (cell.kind != Cell::Kind::kResetFirst) return {{{0, cell.width()}, 0}};
  const int64_t gates = 2 * cell.size;
  return {{{0, gates}, 0}, {{gates, cell.width()}, gates * cell.size}};
}

std::vector<Track> LongestFirst(std::vector<Track> tracks) {
  std::ranges::sort(tracks, std::greater(), &Track::length);
  return tracks;
}

std::span<const Track> ActiveAt(std::span<const Track> sorted, int64_t step) {
  const auto reaches = [step](const Track& track) { return track.length > step; };
  return {sorted.begin(), std::ranges::partition_point(sorted, reaches)};
}

Operand AdvanceIfAny(const Operand& operand, int64_t elements) {
  return operand ? Advance(operand, elements) : operand;
}

Operand EmitFirstState(Emitter& emit, const Operand& first, Operand state, const TensorMeta& meta) {
  if (!state) state = emit.Scratch(meta.dtype, ToDims(meta.shape));
  if (state.numel() == 0) return state;
  if (first) {
    EmitFastCopy(emit, Gather(first.address, {state.numel()}, {1}), state);
  } else {
    EmitZeros(emit, state);
  }
  return state;
}

void EmitRecurrence(Emitter& emit, const Recurrence& recurrence) {
  const Recurrence& r = recurrence;
  const Cell& cell = r.cell;
  const std::vector<Track> sorted = LongestFirst(r.tracks);
  const Typed<Track> tracks = TableOfStructs(emit, sorted);
  const std::vector<WeightPart> parts = PartsOfWeight(cell);
  int64_t active = std::ssize(sorted);
  const Operand p = emit.Scratch(r.x.dtype, {active, cell.width()});
  const Operand scaled = emit.Scratch(r.x.dtype, {active, cell.size});
  const auto multiply = [&](const Operand& h, const WeightPart& part) {
    emit.Map(kFloats, active * part.columns.size(),
             StateProductBody{cell.size, cell.width(), part.columns, r.transposed}, p, h,
             Advance(r.weight, part.offset), r.bias, tracks);
  };
  for (int64_t step = 0; !sorted.empty() && step < sorted.front().length; ++step) {
    active = std::ssize(ActiveAt(sorted, step));
    multiply(r.h, parts.front());
    if (cell.kind == Cell::Kind::kResetFirst) {
      emit.Map(kFloats, active * cell.size, ResetBody{cell, step}, scaled, r.h, r.x, p, tracks,
               r.gates);
      multiply(scaled, parts.back());
    }
    emit.Map(kFloats, active * cell.size, CellBody{cell, step, r.hidden_stride}, r.h, r.c, r.x, p,
             r.peepholes, tracks, r.hiddens, r.cells, r.gates);
  }
}

}  // namespace skiff::ops
