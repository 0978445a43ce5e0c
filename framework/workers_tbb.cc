#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cfenv>
#include <limits>
#include <utility>

#include "framework/workers.h"

namespace skiff {
namespace {

// The calling thread's.
struct FloatMode {
  static bool FlushesDenormals() {
    const volatile float tiny = std::numeric_limits<float>::denorm_min();
    return tiny * 2 == 0;
  }

  int rounding = std::fegetround();
  bool flushes = FlushesDenormals();

  bool operator==(const FloatMode&) const = default;
};

class TbbWorkers final : public Workers {
 public:
  // oneTBB counts the CPUs once, and prints a warning if it is asked for more.
  explicit TbbWorkers(int count) : arena_(std::min(count, tbb::info::default_concurrency())) {}

  void Enter(const std::function<void()>& function) override {
    // An arena keeps the floating-point mode of the thread that first used it.
    if (const FloatMode mode; mode != std::exchange(mode_, mode)) arena_.terminate();
    arena_.execute(function);
  }

  void Share(int64_t items, int64_t grain, const Task& task) override {
    using Part = tbb::blocked_range<int64_t>;
    const auto run_part = [&](const Part& part) {
      task(part.begin(), part.end(), tbb::this_task_arena::current_thread_index());
    };
    arena_.execute([&] {
      if (grain > 0) {
        tbb::parallel_for(Part(0, items, static_cast<size_t>(grain)), run_part);
      } else {
        tbb::parallel_for(Part(0, items), run_part, tbb::static_partitioner());
      }
    });
  }

 private:
  tbb::task_arena arena_;
  FloatMode mode_;
};

}  // namespace

std::unique_ptr<Workers> Workers::Start(int count) { return std::make_unique<TbbWorkers>(count); }

}  // namespace skiff
