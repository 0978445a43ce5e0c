#include "skiff/threads.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <chrono>

#include "framework/check.h"
#include "framework/sharing_trial.h"

namespace skiff {
namespace {

// All in cycles. Below the first, handing work over and waiting for it costs more than it saves.
// From the second on, sharing pays even between distant cores. In between, `SharingTrial` decides.
constexpr double kSmallWork = 4'000;
constexpr double kLargeWork = 400'000;
// The least that one thread takes from another's part of large work.
constexpr int64_t kGrain = 16'000;

double Cycles(int64_t items, int64_t item_cost) {
  return static_cast<double>(items) * static_cast<double>(item_cost);
}

}  // namespace

struct Threads::Pool {
  explicit Pool(int count) : arena(count) {}

  tbb::task_arena arena;
  SharingTrial trial;
  bool shares_small_work = false;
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

void Threads::Enter(const void* job, const std::function<void()>& function) {
  if (pool_ == nullptr) {
    function();
    return;
  }
  pool_->shares_small_work = pool_->trial.Begin(job);
  const auto start = std::chrono::steady_clock::now();
  pool_->arena.execute(function);
  pool_->trial.End(std::chrono::steady_clock::now() - start);
}

bool Threads::WorthSharing(int64_t items, int64_t item_cost) const {
  return items > 1 &&
         Cycles(items, item_cost) >= (pool_->shares_small_work ? kSmallWork : kLargeWork);
}

void Threads::Share(int64_t items, int64_t item_cost,
                    const std::function<void(int64_t, int64_t, int)>& function) {
  using Part = tbb::blocked_range<int64_t>;
  const auto run_part = [&](const Part& part) {
    function(part.begin(), part.end(), tbb::this_task_arena::current_thread_index());
  };
  const auto grain = static_cast<size_t>(std::max<int64_t>(1, kGrain / item_cost));
  pool_->arena.execute([&] {
    // Large work is balanced by stealing. Small work is cut into equal parts, each of which goes to
    // the thread that had it in the step before, and still has its data.
    if (Cycles(items, item_cost) >= kLargeWork) {
      tbb::parallel_for(Part(0, items, grain), run_part);
    } else {
      tbb::parallel_for(Part(0, items), run_part, tbb::static_partitioner());
    }
  });
}

}  // namespace skiff
