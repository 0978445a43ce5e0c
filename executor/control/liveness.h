// Finds values that control flow would keep although nothing reads them. A tensor can be updated in
// place only when no other variable still holds it.

#pragma once

#include <unordered_map>
#include <vector>

#include "executor/graph.h"

namespace skiff {

// For each conditional block, the inputs that nothing reads after it in a run that takes it, since
// their later readers belong to the other branch.
std::unordered_map<const Node*, std::vector<ValueId>> FindUnreadIfTaken(const Graph& graph);

// Makes the `region` of `node` leave unchanged each variable that is read neither in it nor after
// it. Paddle 2 declares some temporaries outside their block. `uses` is by value of the outer
// graph.
void SkipUnreadOutputs(const Node& node, const std::vector<int>& uses, Graph& region);

}  // namespace skiff
