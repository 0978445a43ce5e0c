// What can be said of a graph's values before a run.

#pragma once

#include <optional>

#include "executor/graph.h"

namespace skiff {

// Keeps only the type and the rank. A tensor may bring a LoD that was not declared.
void Loosen(std::optional<TensorMeta>& meta);

// Gives every node's outputs the metas that follow from the graph's feeds and weights, and returns
// the count of floating-point operations. It throws for what is wrong whatever else is fed.
Dim InferGraph(Graph& graph);

// The region of `node`, with what `outer` knows of its feeds, and what follows from that. It throws
// for no operator of the region, which may never run.
Graph InferRegion(const Graph& outer, const Node& node);

}  // namespace skiff
