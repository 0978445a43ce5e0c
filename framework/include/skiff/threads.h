#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#pragma GCC visibility push(default)
namespace skiff {

// The threads of one run. Only one caller may use it at a time.
class Threads {
 public:
  // `count` is limited to the CPUs that the process may run on. Zero means all of those, or as many
  // as its control group has a quota for. With one, no worker thread is started.
  explicit Threads(int count);
  ~Threads();

  // The number of threads that `count` means on this machine.
  static int Resolve(int count);

  // Calls `function(begin, end, worker)` on ranges that cover [0, items) once. No two calls at the
  // same time share a `worker`, which is below the thread count. `item_cost` is a rough count of
  // cycles per item: work too small to pay for sharing stays on the calling thread.
  template <typename Function>
  void ParallelFor(int64_t items, int64_t item_cost, const Function& function) {
    if (items <= 0) return;
    if (pool_ == nullptr || !WorthSharing(items, item_cost)) {
      function(int64_t{0}, items, 0);
    } else {
      Share(items, item_cost, std::cref(function));
    }
  }

 private:
  friend class Workspace;
  struct Pool;

  // Calls `function` while the workers stay awake, so that each `ParallelFor` in it starts sooner.
  // Calls with the same `job` do the same work, and their times decide whether to share small
  // steps.
  void Enter(const void* job, const std::function<void()>& function);

  bool WorthSharing(int64_t items, int64_t item_cost) const;
  void Share(int64_t items, int64_t item_cost,
             const std::function<void(int64_t, int64_t, int)>& function);

  std::unique_ptr<Pool> pool_;
};

}  // namespace skiff
#pragma GCC visibility pop
