#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <limits>
#include <memory>
#include <utility>

#include "framework/fork.h"
#include "framework/workers.h"

namespace skiff {
namespace {

// The floating-point mode of the calling thread.
struct FloatMode {
  static bool FlushesDenormals() {
    const volatile float tiny = std::numeric_limits<float>::denorm_min();
    return tiny * 2 == 0;
  }

  int rounding = std::fegetround();
  bool flushes = FlushesDenormals();

  bool operator==(const FloatMode&) const = default;
};

// oneTBB cannot be restarted, and a child of fork() may find its locks held forever. So only the
// first process that uses oneTBB may call it, and that process's descendants do all work on the
// calling thread.
bool OwnsTbb() {
  constexpr uint64_t kNobody = std::numeric_limits<uint64_t>::max();
  static constinit std::atomic<uint64_t> owner = kNobody;
  if (owner == kNobody) owner = ForkDepth();
  return owner == ForkDepth();
}

class TbbWorkers final : public Workers {
 public:
  // oneTBB counts the CPUs once, and prints a warning if it is asked for more.
  explicit TbbWorkers(int count) {
    if (OwnsTbb())
      arena_ = std::make_unique<tbb::task_arena>(std::min(count, tbb::info::default_concurrency()));
  }

  // A forked child leaks its parent's arena, because destroying an arena takes those locks too.
  ~TbbWorkers() override {
    if (!OwnsTbb()) std::construct_at(&arena_);
  }

  void Enter(const std::function<void()>& function) override {
    if (!OwnsTbb()) return function();
    // An arena keeps the floating-point mode of the thread that first used it.
    if (const FloatMode mode; mode != std::exchange(mode_, mode)) arena_->terminate();
    arena_->execute(function);
  }

  void Share(int64_t items, int64_t grain, const Task& task) override {
    if (!OwnsTbb()) return task(0, items, 0);
    using Part = tbb::blocked_range<int64_t>;
    const auto run_part = [&](const Part& part) {
      task(part.begin(), part.end(), tbb::this_task_arena::current_thread_index());
    };
    arena_->execute([&] {
      if (grain > 0) {
        tbb::parallel_for(Part(0, items, static_cast<size_t>(grain)), run_part);
      } else {
        tbb::parallel_for(Part(0, items), run_part, tbb::static_partitioner());
      }
    });
  }

 private:
  std::unique_ptr<tbb::task_arena> arena_;
  FloatMode mode_;
};

}  // namespace

std::unique_ptr<Workers> Workers::Start(int count) { return std::make_unique<TbbWorkers>(count); }

}  // namespace skiff
