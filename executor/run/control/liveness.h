// Finds values that control flow would keep although nothing reads them. A tensor can be updated in
// place only when no other variable still holds it.

#pragma once

#include <unordered_map>
#include <vector>

#include "executor/graph/graph.h"

namespace skiff {

// Returns, for each conditional block, the inputs that are dead once its branch is taken, because
// all their later readers are in the other branch.
std::unordered_map<const Node*, std::vector<ValueId>> FindUnreadIfTaken(const Graph& graph);

// Makes the `region` of `node` skip computing each output that is read neither in the region nor
// after it. Such outputs exist because Paddle 2 declares some temporaries outside their block.
// `uses` has the use count of each value of the outer graph.
void SkipUnreadOutputs(const Node& node, const std::vector<int>& uses, Graph& region);

}  // namespace skiff
