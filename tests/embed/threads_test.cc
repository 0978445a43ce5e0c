// `Threads` itself. It is tested here so that ThreadSanitizer sees it.

#include "skiff/threads.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace skiff {
namespace {

constexpr int64_t kCostlyItem = 100'000;

TEST(ParallelFor, GivesConcurrentCallersEachItemOnceAndEachWorkerAlone) {
  const auto call = [] {
    Threads threads(4);
    std::vector<std::atomic<int>> calls_by_worker(static_cast<size_t>(Threads::Resolve(4)));
    for (int64_t items = 1; items < 500; ++items) {
      std::vector<int> visits(static_cast<size_t>(items));
      threads.ParallelFor(items, kCostlyItem, [&](int64_t begin, int64_t end, int worker) {
        std::atomic<int>& calls = calls_by_worker.at(static_cast<size_t>(worker));
        EXPECT_EQ(++calls, 1);
        for (int64_t i = begin; i < end; ++i) ++visits[static_cast<size_t>(i)];
        std::this_thread::yield();
        --calls;
      });
      ASSERT_EQ(std::ranges::count(visits, 1), items);
    }
  };
  const std::jthread first(call), second(call), third(call);
}

TEST(ParallelFor, PassesAnExceptionToTheCallerAndGoesOn) {
  Threads threads(2);
  for (int64_t failing = 0; failing < 64; ++failing) {
    const auto fail = [&](int64_t begin, int64_t end, int /*worker*/) {
      if (begin <= failing && failing < end) throw std::out_of_range("failed");
    };
    EXPECT_THROW(threads.ParallelFor(64, kCostlyItem, fail), std::out_of_range);
  }
}

}  // namespace
}  // namespace skiff
