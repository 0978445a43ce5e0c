#include "skiff/threads.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "framework/check.h"

namespace skiff {
namespace {

// Handing work to another core and waiting for it costs a few thousand cycles, and moves the data
// between caches. A piece of work should be worth several times that.
constexpr int64_t kLeastSharedCycles = 16'000;

int64_t Grain(int64_t item_cost) {
  return std::max<int64_t>(1, kLeastSharedCycles / std::max<int64_t>(1, item_cost));
}

}  // namespace

struct Threads::Pool : tbb::task_arena {
  using task_arena::task_arena;
};

Threads::Threads(int count) {
  if (count != 1) count = Resolve(count);
  if (count > 1) pool_ = std::make_unique<Pool>(count);
}

Threads::~Threads() = default;

int Threads::Resolve(int count) {
  Require(count >= 0, "the thread count is {}, expected at least 0", count);
  if (count == 1) return 1;
  const int available = tbb::info::default_concurrency();
  return count == 0 ? available : std::min(count, available);
}

void Threads::Enter(const std::function<void()>& function) {
  if (pool_ == nullptr) {
    function();
  } else {
    pool_->execute(function);
  }
}

bool Threads::WorthSharing(int64_t items, int64_t item_cost) {
  return items >= 2 * Grain(item_cost);
}

void Threads::Share(int64_t items, int64_t item_cost,
                    const std::function<void(int64_t, int64_t, int)>& function) {
  using Range = tbb::blocked_range<int64_t>;
  const Range all(0, items, static_cast<size_t>(Grain(item_cost)));
  pool_->execute([&] {
    tbb::parallel_for(all, [&](const Range& part) {
      function(part.begin(), part.end(), tbb::this_task_arena::current_thread_index());
    });
  });
}

}  // namespace skiff
