// Helpers for the sequence operators. A LoD is part of a plan's key, so kernels can treat its
// offsets as constants.

#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/rearrange/resample.h"

namespace skiff::ops {

// Returns the rows of each sequence in the last level of an input's LoD, or null if they are not
// known yet. An input without a LoD is refused only once its extents are known, because until then
// it may still get one.
std::optional<std::vector<Interval>> FindSequences(const Operand& input);
// The same for kernels.
std::vector<Interval> SequencesOf(const Operand& input);
Dim CountSequences(const Operand& input);

// The ranges between neighbouring offsets.
std::vector<Interval> IntervalsOf(const LoD::Level& offsets);

// Returns the lengths in the `Use::kValues` input `slot`, or null if they are not known yet. Checks
// that there are `count` of them, and that none is above `longest`.
std::optional<Dims> FindLengths(const OpContext& ctx, std::string_view slot, Dim count,
                                Dim longest);

// The rows of each sequence of a batch that is padded to `longest`.
std::vector<Interval> PaddedSequences(const Dims& lengths, int64_t longest);

// Picks whole rows of an operand. Its first `row_axes` axes index the rows.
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

// For recipes: gives `term` the LoD of `like`, which has the same shape. A cotangent may lack a
// LoD.
Term WithLoDOf(const Term& term, const Term& like);

}  // namespace skiff::ops
