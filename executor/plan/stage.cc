#include "executor/plan/stage.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "operators/fused/family.h"

namespace skiff {
namespace {

// Calls `function(id, use)`.
template <typename Function>
void ForEachInput(const Node& node, Function function) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    for (const ValueId id : node.inputs[slot]) function(id, node.def->inputs[slot].use);
  }
}

bool IsUnplanned(const Node& node) { return node.def->control || node.def->compute; }

// The extents of loop-carried values are unknown, so this accepts any integer tensor that might
// have one element.
bool MayBeCounter(const Value& value) {
  return value.meta && !IsFloat(value.meta->dtype) && value.meta->rank() <= 1 &&
         Numel(value.meta->shape).MayBe(1);
}

// Finds the nodes that update and test a loop's counters. They read only integer counters, and
// compute ones that the loop carries or that a shape or control flow depends on.
std::unordered_set<const Node*> FindCounterNodes(const Graph& graph) {
  if (std::ranges::none_of(graph.feeds, [&](ValueId id) { return graph.values[id].varies; }))
    return {};
  const auto may_be_counter = [&](ValueId id) { return MayBeCounter(graph.values[id]); };
  std::unordered_set<ValueId> wanted(graph.outputs.begin(), graph.outputs.end());
  const auto is_candidate = [&](const Node& node) {
    return std::ranges::all_of(node.AllOutputs(), may_be_counter) &&
           std::ranges::any_of(node.AllOutputs(), [&](ValueId id) { return wanted.contains(id); });
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    ForEachInput(node, [&](ValueId id, Use use) {
      if (use == Use::kValues || IsUnplanned(node) || is_candidate(node)) wanted.insert(id);
    });
  }
  std::unordered_set<ValueId> counters(graph.feeds.begin(), graph.feeds.end());
  const auto is_counter = [&](ValueId id) {
    return may_be_counter(id) && (counters.contains(id) || graph.values[id].constant);
  };
  std::unordered_set<const Node*> counting;
  for (const Node& node : graph.nodes) {
    if (!is_candidate(node) || !std::ranges::all_of(node.AllInputs(), is_counter)) continue;
    counting.insert(&node);
    for (const ValueId id : node.AllOutputs()) counters.insert(id);
  }
  return counting;
}

// Only built-in operators are compiled for a device. A loop's counters stay on the host, which
// needs them in each iteration and would otherwise have to wait for the device.
std::unordered_set<const Node*> FindDeviceNodes(const Graph& graph) {
  const std::unordered_set<const Node*> counting = FindCounterNodes(graph);
  std::unordered_set<const Node*> nodes;
  for (const Node& node : graph.nodes) {
    if (!IsUnplanned(node) && ops::LoweredOps().Find(node.def->type) == node.def &&
        !counting.contains(&node))
      nodes.insert(&node);
  }
  return nodes;
}

std::vector<std::span<const Node>> Cut(const Graph& graph,
                                       const std::unordered_set<const Node*>& on_device) {
  std::vector<std::span<const Node>> parts;
  auto start = graph.nodes.begin();
  // Results of the current stage: those that only a run can give, and those known while planning.
  std::unordered_set<ValueId> dynamic;
  std::unordered_set<ValueId> planned;
  const std::vector<bool> varying = graph.FindVarying();
  bool alone = false;
  for (auto node = start; node != graph.nodes.end(); ++node) {
    bool must_wait = alone || on_device.contains(&*node) != on_device.contains(&*start);
    alone = IsUnplanned(*node);
    ForEachInput(*node, [&](ValueId id, Use use) {
      must_wait |= use == Use::kValues && dynamic.contains(id);
      // If a loop's counter were in the key of a larger stage, that whole stage would be planned
      // again in each iteration.
      alone |= use == Use::kValues && varying[id];
    });
    if ((must_wait || alone) && node != start) {
      parts.emplace_back(start, node);
      start = node;
      dynamic = planned = {};
    }
    bool plannable = !node->def->random;
    ForEachInput(*node, [&](ValueId id, Use use) {
      plannable &= use != Use::kData || graph.ConstantOf(id) != nullptr || planned.contains(id);
    });
    for (const ValueId id : node->AllOutputs()) (plannable ? planned : dynamic).insert(id);
  }
  if (start != graph.nodes.end()) parts.emplace_back(start, graph.nodes.end());
  return parts;
}

Use StrongerUse(Use a, Use b) {
  if (a == Use::kValues || b == Use::kValues) return Use::kValues;
  return a == Use::kData || b == Use::kData ? Use::kData : Use::kShape;
}

// `wanted` holds the values that are read after this stage. The stage's own inputs are added to it.
Stage Describe(const Graph& graph, std::span<const Node> nodes,
               std::unordered_set<ValueId>& wanted) {
  Stage stage;
  std::map<ValueId, Use> demands;  // for values whose producer has not been visited yet
  for (const Node& node : std::views::reverse(nodes)) {
    Use demand = Use::kShape;
    for (const ValueId id : node.AllOutputs()) {
      if (const auto entry = demands.extract(id)) demand = StrongerUse(demand, entry.mapped());
      if (!wanted.contains(id)) continue;
      stage.outputs.push_back(id);
      demand = StrongerUse(demand, Use::kData);
    }
    ForEachInput(node, [&](ValueId id, Use use) {
      Use& total = demands.try_emplace(id, Use::kShape).first->second;
      total = StrongerUse(total, use == Use::kData ? demand : use);
    });
    stage.members.push_back({&node, demand});
  }
  std::ranges::reverse(stage.members);

  for (const auto& [id, use] : demands) {
    if (graph.values[id].constant) continue;
    stage.inputs.push_back({id, use == Use::kValues, wanted.insert(id).second});
  }
  return stage;
}

}  // namespace

const Node* Stage::Unplanned() const {
  return IsUnplanned(*members.front().node) ? members.front().node : nullptr;
}

std::vector<Stage> SplitIntoStages(const Graph& graph, bool has_device) {
  std::unordered_set<ValueId> wanted(graph.outputs.begin(), graph.outputs.end());
  const auto on_device = has_device ? FindDeviceNodes(graph) : std::unordered_set<const Node*>();
  const std::vector<std::span<const Node>> parts = Cut(graph, on_device);
  std::vector<Stage> stages(parts.size());
  for (size_t i = parts.size(); i-- > 0;) {
    stages[i] = Describe(graph, parts[i], wanted);
    stages[i].on_device = on_device.contains(parts[i].data());
  }
  return stages;
}

}  // namespace skiff
