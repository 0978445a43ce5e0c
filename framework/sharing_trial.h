#pragma once

#include <algorithm>
#include <chrono>

namespace skiff {

// Finds out whether steps of a few microseconds are worth sharing between threads.
//
// They are when the cores have a cache in common. When they do not, moving the data costs more than
// the arithmetic, and sharing doubles the time of a small network. Nothing says which it is, and a
// virtual machine's host changes it from one second to the next. So while one job repeats, this now
// and then times it the other way, and keeps the faster. Results do not depend on the choice.
class SharingTrial {
 public:
  using Duration = std::chrono::nanoseconds;

  // Whether to share in the coming run of `job`.
  bool Begin(const void* job) {
    if (job != job_ || ++run_ == kPeriod) {
      job_ = job;
      run_ = 0;
      usual_ = other_ = Duration::max();
    }
    return share_ != IsTrying();
  }

  void End(Duration taken) {
    Duration& best = IsTrying() ? other_ : usual_;
    best = std::min(best, taken);
    if (run_ == 2 * kRunsEachWay - 1 && other_ < usual_) share_ = !share_;
  }

 private:
  // The first run each way moves the data, and one more may be disturbed.
  static constexpr int kRunsEachWay = 3;
  static constexpr int kPeriod = 128;

  bool IsTrying() const { return run_ >= kRunsEachWay && run_ < 2 * kRunsEachWay; }

  const void* job_ = nullptr;
  int run_ = 0;
  bool share_ = false;
  Duration usual_{}, other_{};  // the best time of each way in this period
};

}  // namespace skiff
