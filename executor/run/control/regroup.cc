// The operators with which Fluid's DynamicRNN and IfElse split sequences and join them again.

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "executor/run/control/control.h"
#include "framework/check.h"
#include "operators/common/axes.h"
#include "operators/control/control.h"
#include "operators/control/pieces.h"

namespace skiff {
namespace {

LoDTensor OnHost(ControlCall& call, std::string_view slot) {
  return call.In(slot).Tensor(call.Name(slot)).ToHost();
}

std::vector<LoD::Level> LengthsAbove(const LoDTensor& tensor, int level) {
  Require(level <= tensor.lod().levels(), "input X has no LoD level {}", level);
  std::vector<LoD::Level> lengths = tensor.lod().lengths();
  lengths.resize(static_cast<size_t>(level));
  return lengths;
}

RuntimeValue MakeRankTable(ControlCall& call, int level) {
  const LoDTensor& x = call.In("X").Tensor(call.Name("X"));
  Require(level < x.lod().levels(), "input X \"{}\" has no LoD level {}", call.Name("X"), level);
  const LoD::Level lengths = x.lod().lengths()[level];
  Dims order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return lengths[i]; });
  Dims rows;
  for (const int64_t i : order) rows.insert(rows.end(), {i, lengths[i]});
  return RuntimeValue(LoDTensor::From({std::ssize(order), 2}, rows)
                          .WithLoD(LoD::FromLengths(LengthsAbove(x, level))));
}

struct RankTable {
  explicit RankTable(ControlCall& call) {
    const LoDTensor table = OnHost(call, "RankTable");
    bool fits = table.dtype() == DType::kInt64 && table.rank() == 2 && table.dims()[1] == 2;
    for (int64_t i = 0; fits && i < table.numel(); i += 2) {
      order.push_back(table.data<int64_t>()[i]);
      lengths.push_back(table.data<int64_t>()[i + 1]);
      fits = order.back() >= 0 && order.back() < table.dims()[0] && lengths.back() >= 0;
    }
    Require(fits && std::ranges::is_sorted(lengths, std::greater()),
            "input RankTable \"{}\" is not a result of lod_rank_table", call.Name("RankTable"));
    outer = table.lod().lengths();
  }

  int64_t Longest() const { return lengths.empty() ? 0 : lengths.front(); }
  int64_t CountLonger(int64_t step) const {
    return std::ranges::lower_bound(lengths, step, std::greater()) - lengths.begin();
  }

  Dims order, lengths;
  std::vector<LoD::Level> outer;
};

RuntimeValue ToSteps(ControlCall& call) {
  const RankTable table(call);
  const LoDTensor x = OnHost(call, "X");
  const auto level = static_cast<int>(table.outer.size());
  Require(level < x.lod().levels() && ops::CountPieces(x, level) == std::ssize(table.order),
          "input X \"{}\" does not have the sequences of RankTable", call.Name("X"));
  const LoD::Level& offsets = x.lod().offsets()[level];
  RuntimeValue::Array steps;
  for (int64_t step = 0; step < table.Longest(); ++step) {
    std::vector<ops::Piece> pieces;
    for (const int64_t i : std::span(table.order).first(table.CountLonger(step))) {
      Require(offsets[i] + step < offsets[i + 1],
              "sequence {} of input X \"{}\" is shorter than RankTable says", i, call.Name("X"));
      pieces.push_back({&x, level + 1, offsets[i] + step});
    }
    steps.emplace_back(ops::JoinPieces(pieces, x, level + 1));
  }
  return RuntimeValue(std::move(steps));
}

RuntimeValue FromSteps(ControlCall& call) {
  RankTable table(call);
  const std::string& name = call.Name("X");
  std::vector<LoDTensor> steps;
  for (int64_t step = 0; step < std::max<int64_t>(table.Longest(), 1); ++step)
    steps.push_back(ItemAt(call.In("X").Items(name), step, name).Tensor(name).ToHost());
  Dims ranks(table.order.size());
  for (int64_t rank = 0; const int64_t i : table.order) ranks[i] = rank++;
  std::vector<ops::Piece> pieces;
  LoD::Level& lengths = table.outer.emplace_back();
  for (const int64_t rank : ranks) {
    lengths.push_back(table.lengths[rank]);
    for (int64_t step = 0; step < lengths.back(); ++step) pieces.push_back({&steps[step], 0, rank});
  }
  return RuntimeValue(ops::JoinPieces(pieces, steps.front(), 0, std::move(table.outer)));
}

RuntimeValue Pick(const LoDTensor& x, int level, const Dims& indices) {
  std::vector<ops::Piece> pieces;
  for (const int64_t i : indices) pieces.push_back({&x, level, i});
  return RuntimeValue(ops::JoinPieces(pieces, x, level));
}

RuntimeValue Shrink(ControlCall& call) {
  const int64_t count = RankTable(call).CountLonger(call.Integer("I"));
  if (count == ops::CountPieces(call.In("X").Tensor(call.Name("X")), 0)) return call.In("X");
  Dims first(static_cast<size_t>(count));
  std::iota(first.begin(), first.end(), 0);
  return Pick(OnHost(call, "X"), 0, first);
}

std::vector<RuntimeValue> SplitByMask(ControlCall& call, int level) {
  const LoDTensor x = OnHost(call, "X");
  const LoDTensor mask = OnHost(call, "Mask");
  Require(mask.numel() == ops::CountPieces(x, level),
          "input Mask \"{}\" has {} elements, but X has {} rows or sequences", call.Name("Mask"),
          mask.numel(), ops::CountPieces(x, level));
  Dims chosen;
  Dims others;
  for (int64_t i = 0; const bool holds : mask.data<bool>())
    (holds ? chosen : others).push_back(i++);
  return {Pick(x, level, chosen), Pick(x, level, others)};
}

RuntimeValue MergeByMask(ControlCall& call, int level) {
  const LoDTensor mask = OnHost(call, "Mask");
  std::array<LoDTensor, 2> sides;
  std::array<int64_t, 2> taken{};
  std::vector<ops::Piece> pieces;
  for (const bool holds : mask.data<bool>()) {
    const size_t side = holds ? 1 : 0;
    if (taken[side] == 0) sides[side] = OnHost(call, holds ? "InTrue" : "InFalse");
    pieces.push_back({&sides[side], 0, taken[side]++});
  }
  return RuntimeValue(ops::JoinPieces(pieces,
                                      pieces.empty() ? OnHost(call, "InTrue") : *pieces[0].tensor,
                                      0, LengthsAbove(call.In("X").Tensor(call.Name("X")), level)));
}

}  // namespace

std::vector<RuntimeValue> Regroup(const ops::Regrouping& attrs, ControlCall& call) {
  using enum ops::Regrouping::Kind;
  const auto level = static_cast<int>(attrs.level);
  switch (attrs.kind) {
    case kRankTable: return {MakeRankTable(call, level)};
    case kLongest:
      return {RuntimeValue(LoDTensor::From<int64_t>({1}, {RankTable(call).Longest()}))};
    case kToSteps: return {ToSteps(call)};
    case kFromSteps: return {FromSteps(call)};
    case kShrink: return {Shrink(call)};
    case kReorder: return {Pick(OnHost(call, "X"), 0, RankTable(call).order)};
    case kSplit: return SplitByMask(call, level);
    default: return {MergeByMask(call, level)};
  }
}

}  // namespace skiff
