#pragma once

#include <vector>

#include "executor/plan.h"
#include "skiff/model.h"

namespace skiff {

// Calls a plan's steps. With `profile`, it appends a timing for each operator, and on a device
// waits for each to finish.
void RunSteps(const Graph& graph, const Plan& plan, const Frame& frame,
              std::vector<OpTiming>* profile);

}  // namespace skiff
