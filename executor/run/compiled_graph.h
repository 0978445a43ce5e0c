#pragma once

#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "executor/graph/graph.h"
#include "executor/plan/plan.h"
#include "executor/plan/stage.h"
#include "executor/run/control/runtime_value.h"
#include "executor/run/destinations.h"
#include "executor/run/workspace.h"
#include "framework/fork.h"
#include "framework/lru_cache.h"

namespace skiff {

// One optimised block, with its nested blocks and its cached plans. Any number of threads may run
// it, each with a workspace of its own.
class CompiledGraph {
 public:
  // Shape inference must have run on `graph`, and `options` must come from `ResolveOptions`.
  CompiledGraph(Graph graph, const Options& options, bool has_device);

  // Uploads the constants to the device. A null `device` means the CPU.
  void Load(Device* device);

  // Computes the graph's outputs. `given` holds its feeds, followed by its weights. A stage on the
  // host writes an output directly into its entry of `destinations`, if it has one.
  std::vector<RuntimeValue> Run(std::vector<RuntimeValue> given, Workspace& workspace,
                                const RunOptions& run,
                                std::span<const Destination* const> destinations = {}) const;

  void DropPlans() const;

  const Graph& graph() const { return graph_; }
  const std::vector<Stage>& stages() const { return stages_; }

 private:
  class Runner;
  using PlanCache = LruCache<std::vector<int64_t>, std::shared_ptr<const Plan>>;

  struct Region {
    std::unique_ptr<CompiledGraph> invariants;  // a loop's invariant nodes, which run once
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
  std::unordered_map<const Graph*, Region> regions_;  // by the unoptimised region
  std::unordered_map<const Node*, std::vector<ValueId>> unread_if_taken_;

  mutable ForkSafeMutex mutex_;
  mutable std::deque<PlanCache> plans_;  // by stage
};

}  // namespace skiff
