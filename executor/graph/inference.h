// Infers the types and shapes of a graph's values before a run.

#pragma once

#include <optional>

#include "executor/graph/graph.h"

namespace skiff {

// Keeps only the type and the rank. A tensor may bring a LoD that was not declared.
void ForgetExtents(std::optional<TensorMeta>& meta);

// Gives every node's outputs the metas that follow from the graph's feeds and weights, and returns
// the count of floating-point operations. It throws for a mistake that no feed could put right.
Dim InferGraph(Graph& graph);

// Returns the region of `node`, inferred from what `outer` knows of its feeds. A mistake inside the
// region does not throw here, since the region may never run.
Graph InferRegion(const Graph& outer, const Node& node);

}  // namespace skiff
