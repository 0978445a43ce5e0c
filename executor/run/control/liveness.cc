#include "executor/run/control/liveness.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "operators/control/control.h"

namespace skiff {
namespace {

// A condition, expressed as another value or as the negation of that value.
struct Condition {
  Condition Opposite() const { return {source, !negated}; }
  bool operator==(const Condition&) const = default;

  ValueId source;
  bool negated = false;
};

bool IsScalarBranch(const Node& node) {
  const auto* branch = node.As<ops::ConditionalBlock>();
  return branch != nullptr && branch->is_scalar_condition && node.inputs[0].size() == 1;
}

std::vector<Condition> TraceConditions(const Graph& graph) {
  std::vector<Condition> conditions(graph.values.size());
  for (ValueId id = 0; id < conditions.size(); ++id) conditions[id] = {id};
  for (const Node& node : graph.nodes) {
    if (node.def->type == "logical_not") {
      conditions[node.result()] = conditions[node.In("X")].Opposite();
    } else if (node.def->type == "cast") {
      const std::optional<TensorMeta>& from = graph.values[node.In("X")].meta;
      if (from && from->dtype == DType::kBool) conditions[node.result()] = conditions[node.In("X")];
    }
  }
  return conditions;
}

// Whether `reader` leaves its input `id` unread in a run where `known` holds.
bool Ignores(const Node& reader, ValueId id, Condition known,
             std::span<const Condition> conditions) {
  if (IsScalarBranch(reader)) {
    // A block that is not taken passes the old values of its outputs through.
    const auto passed_through = std::span(reader.inputs[1]).first(reader.outputs[0].size());
    return conditions[reader.inputs[0][0]] == known.Opposite() && reader.inputs[0][0] != id &&
           std::ranges::count(passed_through, id) == 0;
  }
  if (reader.As<ops::SelectInput>() == nullptr || reader.inputs[0].size() != 2) return false;
  const ValueId mask = reader.In("Mask");
  return mask != id && conditions[mask].source == known.source &&
         reader.inputs[0][conditions[mask] == known ? 1 : 0] != id;
}

// The fate of a value is one of these constants, or the position of the only output that the value
// is passed through to.
constexpr size_t kUnread = SIZE_MAX;
constexpr size_t kRead = SIZE_MAX - 1;

std::vector<size_t> TraceFates(const Graph& graph) {
  std::vector<size_t> fates(graph.values.size(), kUnread);
  const auto add = [&](ValueId id, size_t fate) {
    if (fate != kUnread) fates[id] = fates[id] == kUnread || fates[id] == fate ? fate : kRead;
  };
  for (size_t i = 0; i < graph.outputs.size(); ++i) add(graph.outputs[i], i);
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.As<ops::PushFrame>() != nullptr) {  // so that a run without gradients keeps no frames
      for (const ValueId id : node.inputs[0]) add(id, kRead);
      add(node.In("Array"), fates[node.result()]);
      continue;
    }
    if (node.As<ops::ConditionalBlock>() == nullptr) {
      for (const ValueId id : node.AllInputs()) add(id, kRead);
      continue;
    }
    for (const ValueId id : node.inputs[0]) add(id, kRead);
    const std::vector<size_t> inner = TraceFates(*node.region);
    for (size_t i = 0; i < node.inputs[1].size(); ++i) {
      const size_t fate = inner[node.region->feeds[i]];
      const bool passes_through = i < node.outputs[0].size() && (fate == kUnread || fate == i);
      add(node.inputs[1][i], passes_through ? fates[node.outputs[0][i]] : kRead);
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
  const std::vector<Condition> conditions = TraceConditions(graph);
  std::vector<std::vector<const Node*>> later_readers(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (IsScalarBranch(node)) {
      for (const ValueId id : node.inputs[1]) {
        const auto ignores = [&](const Node* reader) {
          return Ignores(*reader, id, conditions[node.inputs[0][0]], conditions);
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
