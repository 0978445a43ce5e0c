#include "executor/run/run_steps.h"

#include <chrono>

#include "framework/device.h"

namespace skiff {

using Clock = std::chrono::steady_clock;

void StopIfDue(const RunOptions& run) {
  if (run.stop.stop_requested()) throw Error(ErrorKind::kCancelled, "the run was cancelled");
  if (run.deadline && Clock::now() >= *run.deadline)
    throw Error(ErrorKind::kDeadline, "the run passed its deadline");
}

void RunSteps(const Graph& graph, const Plan& plan, const Frame& frame, const RunOptions& run) {
  std::vector<OpTiming>* profile = run.profile;
  const auto now = [&] {
    if (frame.stream != nullptr) frame.stream->Wait();
    return Clock::now();
  };
  for (const Plan::Op& op : plan.ops) {
    if (frame.stream == nullptr) StopIfDue(run);
    const Clock::time_point start = profile != nullptr ? now() : Clock::time_point();
    try {
      for (const Step& step : op.steps) step(frame);
    } catch (const Error& error) {
      throw error.In(op.node->Label());
    }
    if (profile == nullptr) continue;
    const Clock::duration duration = now() - start;
    profile->push_back({op.node->def->type, graph.values[op.node->result()].name, op.result,
                        op.flops, start, duration, op.method != nullptr ? op.method->name : ""});
  }
}

}  // namespace skiff
