#include "executor/serve/statistics.h"

#include <fmt/core.h>

#include <vector>

#include "executor/serve/json_string.h"
#include "executor/serve/protocol.h"
#include "framework/check.h"

namespace skiff::serve {

void Statistics::CountSuccess(Duration total, const Phases& phases) {
  const std::scoped_lock lock(mutex_);
  ++successes_;
  executions_ += phases.joined_batch ? 0 : 1;
  success_time_ += total;
  phases_ = {phases_.queue + phases.queue, phases_.input + phases.input,
             phases_.infer + phases.infer, phases_.output + phases.output};
  last_request_ = std::chrono::system_clock::now();
}

void Statistics::CountFailure(Duration total) {
  const std::scoped_lock lock(mutex_);
  ++failures_;
  failure_time_ += total;
  last_request_ = std::chrono::system_clock::now();
}

std::string Statistics::Render(std::string_view model) const {
  const auto entry = [](std::string_view name, int64_t count, Duration time) {
    return fmt::format(R"("{}":{{"count":{},"ns":{}}})", name, count, time.count());
  };
  const std::scoped_lock lock(mutex_);
  const std::vector<std::string> entries = {entry("success", successes_, success_time_),
                                            entry("fail", failures_, failure_time_),
                                            entry("queue", successes_, phases_.queue),
                                            entry("compute_input", successes_, phases_.input),
                                            entry("compute_infer", successes_, phases_.infer),
                                            entry("compute_output", successes_, phases_.output),
                                            entry("cache_hit", 0, {}),
                                            entry("cache_miss", 0, {})};
  const auto last = std::chrono::floor<std::chrono::milliseconds>(last_request_.time_since_epoch());
  return fmt::format(R"({{"name":{},"version":"{}","last_inference":{},)"
                     R"("inference_count":{},"execution_count":{},"inference_stats":{{{}}},)"
                     R"("batch_stats":[]}})",
                     Quoted(model), kModelVersion, last.count(), successes_, executions_,
                     Join(entries, ","));
}

}  // namespace skiff::serve
