#pragma once

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

namespace skiff {

// Shares one caller's loops with the threads that help it. Each thread has a seat, of which the
// caller's is 0. A seat starts on its own part of a loop, and then takes what is left of the
// others, so the caller never waits for a helper that has not arrived.
class Team {
 public:
  using Task = std::function<void(int64_t begin, int64_t end, int seat)>;

  explicit Team(int seats) : parts_(static_cast<size_t>(seats)) {}

  // Calls `task` on ranges that cover [0, items), and rethrows the first exception of those calls.
  // A range has at least `grain` items if that many are left. With no grain, it is a whole part.
  void Share(int64_t items, int64_t grain, const Task& task);

  // Joins the loop in progress, unless there is none or it is the one numbered `last_loop`, which
  // this updates. Returns whether there was such a loop.
  bool Help(int seat, uint64_t& last_loop);

 private:
  struct alignas(64) Part {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void TakeParts(int seat);
  void AwaitHelpers();

  // The loop. The caller writes these before it sets `open_loop_`.
  const Task* task_ = nullptr;
  int64_t grain_ = 0;
  femode_t float_mode_{};  // the caller's rounding and treatment of denormal numbers
  std::vector<Part> parts_;
  uint64_t loops_ = 0;
  std::atomic<uint64_t> open_loop_ = 0;  // its number, or 0 once no helper may join it

  alignas(64) std::atomic<int> helping_ = 0;
  std::atomic<bool> caller_sleeps_ = false;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr failure_;
};

}  // namespace skiff
