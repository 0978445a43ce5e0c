#include <algorithm>
#include <utility>

#include "executor/passes/passes.h"

namespace skiff {

Graph SplitOffInvariants(Graph& body) {
  // What follows from constants alone stays, to be folded where its readers can pack it.
  enum class Changes : uint8_t { kNever, kEachRun, kEachIteration };
  std::vector<Changes> changes(body.values.size(), Changes::kNever);
  for (size_t i = 0; i < body.feeds.size(); ++i)
    changes[body.feeds[i]] = i < body.outputs.size() ? Changes::kEachIteration : Changes::kEachRun;

  Graph before = body;
  before.nodes.clear();
  before.outputs.clear();
  std::vector<bool> moved(body.values.size());
  for (Node& node : std::exchange(body.nodes, {})) {
    // A region may hold a random operator.
    Changes most =
        node.def->random || node.def->control ? Changes::kEachIteration : Changes::kNever;
    for (const ValueId id : node.AllInputs()) most = std::max(most, changes[id]);
    for (const ValueId id : node.AllOutputs()) {
      changes[id] = most;
      moved[id] = most == Changes::kEachRun;
    }
    if (most != Changes::kEachIteration) before.nodes.push_back(node);
    if (most != Changes::kEachRun) body.nodes.push_back(std::move(node));
  }

  const std::vector<int> uses = body.CountUses();
  for (ValueId id = 0; id < moved.size(); ++id) {
    if (!moved[id] || uses[id] == 0) continue;
    before.outputs.push_back(id);
    body.feeds.push_back(id);
  }
  return before;
}

}  // namespace skiff
