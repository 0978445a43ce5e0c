#pragma once

#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "executor/control/held.h"
#include "executor/destinations.h"
#include "executor/graph.h"
#include "executor/lru_cache.h"
#include "executor/plan.h"
#include "executor/stage.h"
#include "executor/workspace.h"
#include "framework/fork.h"

namespace skiff {

// One block after the passes, with the blocks inside it and the plans made so far. Any number of
// threads may run it, each with a workspace of its own.
class CompiledGraph {
 public:
  // The metas of `graph` must be inferred, and `options` resolved.
  CompiledGraph(Graph graph, const Options& options, bool has_device);

  // Puts the constants on the device. Null is the CPU.
  void Load(Device* device);

  // From the graph's feeds, and after them its weights, to its outputs. A stage on the host
  // computes those in their `destinations`.
  std::vector<Held> Run(std::vector<Held> given, Workspace& workspace, const RunOptions& run,
                        std::span<const Destination* const> destinations = {}) const;

  void DropPlans() const;

  const Graph& graph() const { return graph_; }
  const std::vector<Stage>& stages() const { return stages_; }

 private:
  class Runner;
  using PlanCache = LruCache<std::vector<int64_t>, std::shared_ptr<const Plan>>;

  struct Region {
    std::unique_ptr<CompiledGraph> invariants;  // of a loop, which run before its first turn
    std::unique_ptr<CompiledGraph> body;
  };

  void CompileRegion(Node& node, const std::vector<bool>& varying, bool has_device);
  std::shared_ptr<const Plan> PlanFor(size_t stage, std::span<const LoDTensor* const> inputs,
                                      std::vector<int64_t>& key) const;

  Options options_;
  Device* device_ = nullptr;
  Graph graph_;
  std::vector<int> uses_;  // by value
  std::vector<Stage> stages_;
  std::unordered_map<const Graph*, Region> regions_;  // by their source
  std::unordered_map<const Node*, std::vector<ValueId>> unread_if_taken_;

  mutable ForkSafeMutex mutex_;
  mutable std::deque<PlanCache> plans_;  // by stage
};

}  // namespace skiff
