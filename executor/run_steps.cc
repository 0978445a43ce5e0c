#include "executor/run_steps.h"

#include <chrono>

#include "framework/device.h"

namespace skiff {

void RunSteps(const Graph& graph, const Plan& plan, const Frame& frame,
              std::vector<OpTiming>* profile) {
  using Clock = std::chrono::steady_clock;
  const auto now = [&] {
    if (frame.stream != nullptr) frame.stream->Wait();
    return Clock::now();
  };
  for (const Plan::Op& op : plan.ops) {
    const Clock::time_point start = profile != nullptr ? now() : Clock::time_point();
    try {
      for (const Step& step : op.steps) step(frame);
    } catch (const Error& error) {
      throw error.In(op.node->Label());
    }
    if (profile == nullptr) continue;
    const Clock::duration duration = now() - start;
    profile->push_back({op.node->def->type, graph.values[op.node->result()].name, op.result,
                        op.flops, start, duration});
  }
}

}  // namespace skiff
