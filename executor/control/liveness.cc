#include "executor/control/liveness.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "operators/control/control.h"

namespace skiff {
namespace {

// A value as the truth of another one, or as its opposite.
struct Truth {
  Truth Opposite() const { return {source, !negated}; }
  bool operator==(const Truth&) const = default;

  ValueId source;
  bool negated = false;
};

bool IsScalarBranch(const Node& node) {
  const auto* branch = node.As<ops::ConditionalBlock>();
  return branch != nullptr && branch->is_scalar_condition && node.inputs[0].size() == 1;
}

std::vector<Truth> TraceTruths(const Graph& graph) {
  std::vector<Truth> truths(graph.values.size());
  for (ValueId id = 0; id < truths.size(); ++id) truths[id] = {id};
  for (const Node& node : graph.nodes) {
    if (node.def->type == "logical_not") {
      truths[node.result()] = truths[node.In("X")].Opposite();
    } else if (node.def->type == "cast") {
      const std::optional<TensorMeta>& from = graph.values[node.In("X")].meta;
      if (from && from->dtype == DType::kBool) truths[node.result()] = truths[node.In("X")];
    }
  }
  return truths;
}

// Whether `reader` leaves its input `id` unread in a run where `known` holds.
bool Ignores(const Node& reader, ValueId id, Truth known, std::span<const Truth> truths) {
  if (IsScalarBranch(reader)) {
    // A block that is not taken hands on the old values of its outputs.
    const auto handed_on = std::span(reader.inputs[1]).first(reader.outputs[0].size());
    return truths[reader.inputs[0][0]] == known.Opposite() && reader.inputs[0][0] != id &&
           std::ranges::count(handed_on, id) == 0;
  }
  if (reader.As<ops::SelectInput>() == nullptr || reader.inputs[0].size() != 2) return false;
  const ValueId mask = reader.In("Mask");
  return mask != id && truths[mask].source == known.source &&
         reader.inputs[0][truths[mask] == known ? 1 : 0] != id;
}

// What becomes of a value: one of these, or the position of the only output that it is handed on
// to.
constexpr size_t kUnread = SIZE_MAX;
constexpr size_t kRead = SIZE_MAX - 1;

std::vector<size_t> TraceFates(const Graph& graph) {
  std::vector<size_t> fates(graph.values.size(), kUnread);
  const auto add = [&](ValueId id, size_t fate) {
    if (fate != kUnread) fates[id] = fates[id] == kUnread || fates[id] == fate ? fate : kRead;
  };
  for (size_t i = 0; i < graph.outputs.size(); ++i) add(graph.outputs[i], i);
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.As<ops::ConditionalBlock>() == nullptr) {
      for (const ValueId id : node.AllInputs()) add(id, kRead);
      continue;
    }
    for (const ValueId id : node.inputs[0]) add(id, kRead);
    const std::vector<size_t> inner = TraceFates(*node.region);
    for (size_t i = 0; i < node.inputs[1].size(); ++i) {
      const size_t fate = inner[node.region->feeds[i]];
      const bool hands_on = i < node.outputs[0].size() && (fate == kUnread || fate == i);
      add(node.inputs[1][i], hands_on ? fates[node.outputs[0][i]] : kRead);
    }
  }
  return fates;
}

}  // namespace

void SkipUnreadOutputs(const Node& node, const std::vector<int>& uses, Graph& region) {
  const std::vector<size_t> fates = TraceFates(region);
  const size_t conditions = node.As<ops::While>() != nullptr ? 1 : 0;
  for (size_t i = conditions; i < region.outputs.size(); ++i) {
    const size_t fate = fates[region.feeds[i]];
    if (uses[node.outputs[0][i]] == 0 && (fate == kUnread || fate == i))
      region.outputs[i] = region.feeds[i];
  }
}

std::unordered_map<const Node*, std::vector<ValueId>> FindUnreadIfTaken(const Graph& graph) {
  std::unordered_map<const Node*, std::vector<ValueId>> unread;
  if (std::ranges::none_of(graph.nodes, IsScalarBranch)) return unread;
  const std::vector<Truth> truths = TraceTruths(graph);
  std::vector<std::vector<const Node*>> later_readers(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (IsScalarBranch(node)) {
      for (const ValueId id : node.inputs[1]) {
        const auto ignores = [&](const Node* reader) {
          return Ignores(*reader, id, truths[node.inputs[0][0]], truths);
        };
        if (std::ranges::all_of(later_readers[id], ignores) &&
            std::ranges::count(graph.outputs, id) == 0)
          unread[&node].push_back(id);
      }
    }
    for (const ValueId id : node.AllInputs()) later_readers[id].push_back(&node);
  }
  return unread;
}

}  // namespace skiff
