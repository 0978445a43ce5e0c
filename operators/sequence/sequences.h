// What the operators on sequences share. A LoD is part of a plan's key, so to their kernels its
// offsets are constants.

#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/rearrange/resample.h"

namespace skiff::ops {

// The rows of each sequence in the last level of an input's LoD, or null while they are unknown.
// An input without a LoD is refused once its extents are known; until then it may yet get one.
std::optional<std::vector<Interval>> FindSequences(const Operand& input);
// The same for kernels.
std::vector<Interval> SequencesOf(const Operand& input);
Dim CountSequences(const Operand& input);

// The ranges between neighbouring offsets.
std::vector<Interval> IntervalsOf(const LoD::Level& offsets);

// Checks that the `Use::kValues` input `slot` has a length for each of `count` sequences, and that
// none is above `longest`. Null while they are unknown.
std::optional<Dims> FindLengths(const OpContext& ctx, std::string_view slot, Dim count,
                                Dim longest);

// The rows of each sequence of a batch that is padded to `longest`.
std::vector<Interval> PaddedSequences(const Dims& lengths, int64_t longest);

// Picks whole rows of an operand, whose first `row_axes` axes count them.
Resampling<Picks> PickRows(const Operand& x, Dims rows, int row_axes = 1);

// Adds the numbers in `interval` to a list.
void AppendAll(Dims& list, Interval interval);

// A list of plain structs of integers, for bodies to read.
template <typename T>
Typed<T> TableOfStructs(Emitter& emit, const std::vector<T>& items) {
  LoDTensor table(DType::kInt64, {std::ssize(items), sizeof(T) / sizeof(int64_t)});
  std::ranges::copy(std::as_bytes(std::span(items)), table.bytes().begin());
  return emit.Constant(std::move(table)).template As<T>();
}

// For recipes: `term` with the LoD of `like`, whose shape it has. A cotangent may have none.
Term WithLoDOf(const Term& term, const Term& like);

}  // namespace skiff::ops
