// One direction of one recurrent layer, which gru, lstm and rnn are all made of.

#pragma once

#include <span>
#include <vector>

#include "operators/recurrent/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

struct Recurrence {
  Cell cell;
  std::vector<Track> tracks{};  // one for each sequence, in any order
  Operand x{};                  // [rows, width]
  // [size, width], or the transposition of that. For `Cell::Kind::kResetFirst`, the columns of the
  // two gates are one matrix, and those of the candidate another after it.
  Operand weight{};
  bool transposed = false;
  Operand bias{}, peepholes{};
  // The states, [sequences, size], which are updated in place from their initial to their final
  // values.
  Operand h{}, c{};
  // The states after each row. The rows of `hiddens` are `hidden_stride` apart.
  Operand hiddens{}, cells{};
  int64_t hidden_stride = 0;
  Operand gates{};  // [rows, saved width], if a gradient needs them
};

// The track of `length` rows that are `stride` apart.
inline Track TrackOf(int64_t sequence, int64_t first, int64_t stride, int64_t length,
                     bool reverse) {
  if (!reverse) return {sequence, first, stride, length};
  return {sequence, first + (length - 1) * stride, -stride, length};
}

// A range of the weight's columns that is stored as one matrix, and its offset.
struct WeightPart {
  Interval columns;
  int64_t offset;
};

std::vector<WeightPart> PartsOfWeight(const Cell& cell);

// The tracks, longest first.
std::vector<Track> LongestFirst(std::vector<Track> tracks);

// Of tracks in that order, those that reach a step.
std::span<const Track> ActiveAt(std::span<const Track> sorted, int64_t step);

// `Advance` for an operand that may be absent.
Operand AdvanceIfAny(const Operand& operand, int64_t elements);

// Sets a state to `first`, or to zeros if that is absent. An absent `state` becomes scratch memory.
Operand EmitFirstState(Emitter& emit, const Operand& first, Operand state, const TensorMeta& meta);

// The reference kernel, which emits separate steps for each time step.
void EmitRecurrence(Emitter& emit, const Recurrence& recurrence);

// The tuned float32 kernel, and the packing of a constant weight for it.
void EmitFastRecurrence(Emitter& emit, const Recurrence& recurrence);
LoDTensor PackRecurrentWeight(const Cell& cell, const LoDTensor& weight);

}  // namespace skiff::ops
