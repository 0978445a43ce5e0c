// The worker threads behind `Threads`. oneTBB causes false reports from ThreadSanitizer, so a build
// with that sanitizer uses workers_plain.cc instead of workers_tbb.cc.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace skiff {

class Workers {
 public:
  using Task = std::function<void(int64_t begin, int64_t end, int worker)>;

  // `count` includes the calling thread.
  static std::unique_ptr<Workers> Start(int count);
  virtual ~Workers() = default;

  // Calls `function`, and keeps the workers ready for the calls of `Share` that it makes.
  virtual void Enter(const std::function<void()>& function) = 0;

  // Idle workers take parts of at least `grain` items from busy ones. With no grain, each gets the
  // same part as in the call before, and still has its data.
  virtual void Share(int64_t items, int64_t grain, const Task& task) = 0;
};

}  // namespace skiff
