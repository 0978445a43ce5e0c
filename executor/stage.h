#pragma once

#include <span>
#include <vector>

#include "executor/graph.h"

namespace skiff {

// A stretch of a graph whose shapes all follow from its inputs, and which is therefore planned as
// one. A new stage starts where a shape depends on data that the last one computes, and where
// the work moves between the host and a device. Control flow, and an operator that finds its
// outputs' extents as it computes, are stages of one node and have no plan.
struct Stage {
  struct Input {
    ValueId id;
    bool keyed;  // A shape depends on its elements, so they are part of the plan's key.
    bool last;   // Nothing reads it after this stage.
  };

  struct Member {
    const Node* node;
    // The most that anything takes from its outputs. With `kValues` it is computed while planning,
    // and with `kShape` not at all.
    Use demand;
  };

  // Null if the stage is planned.
  const Node* Unplanned() const;

  bool on_device = false;
  std::vector<Input> inputs;  // feeds, weights and results of earlier stages, but no constants
  std::vector<Member> members;
  std::vector<ValueId> outputs;  // what later stages and the caller read
};

// The stages point into `graph`. With a device, all but the operators of the host's own registry
// run there.
std::vector<Stage> SplitIntoStages(const Graph& graph, bool has_device);

}  // namespace skiff
