// The threads behind `Threads`. oneTBB gives ThreadSanitizer false reports, so a build with that
// has workers_plain.cc in place of workers_tbb.cc.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace skiff {

class Workers {
 public:
  using Task = std::function<void(int64_t begin, int64_t end, int worker)>;

  // Counting the caller.
  static std::unique_ptr<Workers> Start(int count);
  virtual ~Workers() = default;

  // Calls `function` with the workers at hand.
  virtual void Enter(const std::function<void()>& function) = 0;

  // Idle workers take parts of at least `grain` items from busy ones. With no grain, each gets the
  // same part as in the call before, and still has its data.
  virtual void Share(int64_t items, int64_t grain, const Task& task) = 0;
};

}  // namespace skiff
