#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace skiff::serve {

// The counts and times that Triton's statistics extension reports. It is thread-safe.
class Statistics {
 public:
  using Duration = std::chrono::nanoseconds;

  // The time of a successful request, by phase.
  struct Phases {
    Duration queue{}, input{}, infer{}, output{};
    bool joined_batch = false;  // which another request ran
  };

  void CountSuccess(Duration total, const Phases& phases);
  void CountFailure(Duration total);

  // Returns the JSON object for one model.
  std::string Render(std::string_view model) const;

 private:
  mutable std::mutex mutex_;
  int64_t successes_ = 0, failures_ = 0, executions_ = 0;
  Duration success_time_{}, failure_time_{};
  Phases phases_;
  std::chrono::system_clock::time_point last_request_;
};

}  // namespace skiff::serve
