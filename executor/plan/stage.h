#pragma once

#include <span>
#include <vector>

#include "executor/graph/graph.h"

namespace skiff {

// A sequence of nodes whose shapes all follow from the sequence's inputs, so that it can be planned
// as a whole. A new stage starts where a shape depends on data that the previous stage computes,
// and where the work moves between the host and a device. A control-flow operator, or one whose
// output shapes are known only after it has run, is a stage of its own and has no plan.
struct Stage {
  struct Input {
    ValueId id;
    bool keyed;  // A shape depends on its elements, so they are part of the plan's key.
    bool last;   // Nothing reads it after this stage.
  };

  struct Member {
    const Node* node;
    // The strongest use of the node's outputs. With `kValues` the node is computed while planning,
    // and with `kShape` it is not computed at all.
    Use demand;
  };

  // Returns the only node of a stage that has no plan, and null for a planned stage.
  const Node* Unplanned() const;

  bool on_device = false;
  std::vector<Input> inputs;  // feeds, weights and results of earlier stages, but no constants
  std::vector<Member> members;
  std::vector<ValueId> outputs;  // what later stages and the caller read
};

// The stages point into `graph`. If there is a device, everything runs on it except custom
// operators and the counters of loops.
std::vector<Stage> SplitIntoStages(const Graph& graph, bool has_device);

}  // namespace skiff
