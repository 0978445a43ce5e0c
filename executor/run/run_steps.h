#pragma once

#include "executor/plan/plan.h"
#include "skiff/model.h"

namespace skiff {

// Throws if the run has passed its deadline, or was asked to stop.
void StopIfDue(const RunOptions& run);

// Calls a plan's steps. For a profile on a device, it waits for each operator to finish.
void RunSteps(const Graph& graph, const Plan& plan, const Frame& frame, const RunOptions& run);

}  // namespace skiff
