#include "operators/sequence/sequences.h"

#include <numeric>

namespace skiff::ops {

std::optional<std::vector<Interval>> FindSequences(const Operand& input) {
  Require(input.rank() > 0, "{} has the shape [], expected rows with a LoD", input);
  if (input.lod.known() || (input.lod.empty() && input.dim(0).known())) return SequencesOf(input);
  return std::nullopt;
}

std::vector<Interval> SequencesOf(const Operand& input) {
  Require(input.lod.known(), "{} has no LoD to cut its rows into sequences", input);
  return IntervalsOf(input.lod.offsets().back());
}

Dim CountSequences(const Operand& input) {
  const auto sequences = FindSequences(input);
  return sequences ? std::ssize(*sequences) : Dim();
}

std::vector<Interval> IntervalsOf(const LoD::Level& offsets) {
  std::vector<Interval> intervals;
  for (size_t i = 1; i < offsets.size(); ++i) intervals.push_back({offsets[i - 1], offsets[i]});
  return intervals;
}

std::optional<Dims> FindLengths(const OpContext& ctx, std::string_view slot, Dim count,
                                Dim longest) {
  const Operand& input = ctx.In(slot);
  RequireNumel(input, count);
  if (input.value == nullptr) return std::nullopt;
  const LoDTensor wide = input.value->Cast(DType::kInt64);
  const std::span<const int64_t> lengths = wide.data<int64_t>();
  for (const int64_t length : lengths) {
    Require(length >= 0 && longest.MayBeAtLeast(length), "{} holds {}, expected 0 to {}", input,
            length, longest);
  }
  return Dims(lengths.begin(), lengths.end());
}

std::vector<Interval> PaddedSequences(const Dims& lengths, int64_t longest) {
  std::vector<Interval> sequences;
  for (const int64_t length : lengths) {
    const int64_t first = std::ssize(sequences) * longest;
    sequences.push_back({first, first + length});
  }
  return sequences;
}

Resampling<Picks> PickRows(const Operand& x, Dims rows, int row_axes) {
  return {.lines = {x.numel(0, row_axes), std::move(rows)}, .inner = x.numel(row_axes, x.rank())};
}

void AppendAll(Dims& list, Interval interval) {
  list.resize(list.size() + static_cast<size_t>(interval.size()));
  std::iota(list.end() - interval.size(), list.end(), interval.begin);
}

Term WithLoDOf(const Term& term, const Term& like) {
  return like.recipe().Apply("assign_grad", {{"X", like}, {"Out@GRAD", term}});
}

}  // namespace skiff::ops
