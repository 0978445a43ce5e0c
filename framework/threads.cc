#include "skiff/threads.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "framework/check.h"
#include "framework/control_groups.h"
#include "framework/sharing_trial.h"
#include "framework/workers.h"

namespace skiff {
namespace {

// These are in cycles. Below the first, handing work over and waiting for it costs more than it
// saves. From the second on, sharing pays even between distant cores. In between, `SharingTrial`
// decides.
constexpr double kSmallWork = 4'000;
constexpr double kLargeWork = 400'000;
// The least that one thread takes from another's part of large work.
constexpr int64_t kGrain = 16'000;

double Cycles(int64_t items, int64_t item_cost) {
  return static_cast<double>(items) * static_cast<double>(item_cost);
}

int CpusAllowed() {
  cpu_set_t allowed;
  // It fails where the machine has more CPUs than the set can hold.
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

struct Threads::Pool {
  explicit Pool(int count) : workers(Workers::Start(count)) {}

  std::unique_ptr<Workers> workers;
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
  return std::min(CpusAllowed(), count > 0 ? count : CpuQuota().value_or(INT32_MAX));
}

void Threads::Enter(const void* job, const std::function<void()>& function) {
  if (pool_ == nullptr) {
    function();
    return;
  }
  pool_->shares_small_work = pool_->trial.Begin(job);
  const auto start = std::chrono::steady_clock::now();
  pool_->workers->Enter(function);
  pool_->trial.End(std::chrono::steady_clock::now() - start);
}

bool Threads::WorthSharing(int64_t items, int64_t item_cost) const {
  return items > 1 &&
         Cycles(items, item_cost) >= (pool_->shares_small_work ? kSmallWork : kLargeWork);
}

void Threads::Share(int64_t items, int64_t item_cost,
                    const std::function<void(int64_t, int64_t, int)>& function) {
  const bool is_large = Cycles(items, item_cost) >= kLargeWork;
  pool_->workers->Share(items, is_large ? std::max<int64_t>(1, kGrain / item_cost) : 0, function);
}

}  // namespace skiff
