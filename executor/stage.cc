#include "executor/stage.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "skiff/op_registry.h"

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

// Only skiff's own bodies are compiled for a device.
bool RunsOnDevice(const Node& node, bool has_device) {
  return has_device && !IsUnplanned(node) && BuiltinOps().Find(node.def->type) == node.def;
}

std::vector<std::span<const Node>> Cut(const Graph& graph, bool has_device) {
  std::vector<std::span<const Node>> parts;
  auto start = graph.nodes.begin();
  // Results of the current stage: those that only a run can give, and those known while planning.
  std::unordered_set<ValueId> dynamic;
  std::unordered_set<ValueId> planned;
  const std::vector<bool> varying = graph.FindVarying();
  bool alone = false;
  for (auto node = start; node != graph.nodes.end(); ++node) {
    bool must_wait = alone || RunsOnDevice(*node, has_device) != RunsOnDevice(*start, has_device);
    alone = IsUnplanned(*node);
    ForEachInput(*node, [&](ValueId id, Use use) {
      must_wait |= use == Use::kValues && dynamic.contains(id);
      // A loop's counter in the key would have everything around it planned anew in each turn.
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

Use Greater(Use a, Use b) {
  if (a == Use::kValues || b == Use::kValues) return Use::kValues;
  return a == Use::kData || b == Use::kData ? Use::kData : Use::kShape;
}

// `wanted` holds what is read after this stage, and gains what it reads from before.
Stage Describe(const Graph& graph, std::span<const Node> nodes,
               std::unordered_set<ValueId>& wanted) {
  Stage stage;
  std::map<ValueId, Use> demands;  // on values that have not been met as results yet
  for (const Node& node : std::views::reverse(nodes)) {
    Use demand = Use::kShape;
    for (const ValueId id : node.AllOutputs()) {
      if (const auto entry = demands.extract(id)) demand = Greater(demand, entry.mapped());
      if (!wanted.contains(id)) continue;
      stage.outputs.push_back(id);
      demand = Greater(demand, Use::kData);
    }
    ForEachInput(node, [&](ValueId id, Use use) {
      Use& total = demands.try_emplace(id, Use::kShape).first->second;
      total = Greater(total, use == Use::kData ? demand : use);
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
  const std::vector<std::span<const Node>> parts = Cut(graph, has_device);
  std::vector<Stage> stages(parts.size());
  for (size_t i = parts.size(); i-- > 0;) {
    stages[i] = Describe(graph, parts[i], wanted);
    stages[i].on_device = RunsOnDevice(parts[i].front(), has_device);
  }
  return stages;
}

}  // namespace skiff
