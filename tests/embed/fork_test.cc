// Children of fork(), as gunicorn and Python's multiprocessing make them.

#include <sys/wait.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "skiff/threads.h"
#include "tests/embed/network.h"

namespace skiff {
namespace {

bool HasSanitizer(const char* name) { return std::strstr(SKIFF_SANITIZERS, name) != nullptr; }

// Whether `check` holds in a child. One that hangs is ended by its alarm.
bool HoldsInChild(const std::function<bool()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const int status = check() ? 0 : 1;
    // The leak checker would report what the parent's other threads held.
    if (HasSanitizer("address")) _exit(status);
    std::exit(status);  // NOLINT(concurrency-mt-unsafe): static destructors must not hang either
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

class Fork : public testing::Test {
 protected:
  void SetUp() override {
    if (HasSanitizer("thread"))
      GTEST_SKIP()
          << "ThreadSanitizer cannot start threads in the child of a process that has some";
  }

  bool Runs() const { return Identical(model->Run(feeds), expected); }

  BoxNetwork network;
  Feeds feeds = BoxNetwork::FeedsOf(48, 48);
  std::vector<LoDTensor> expected = network.Compile({.execution = {.threads = 1}}).Run(feeds);
  std::unique_ptr<Model> model = std::make_unique<Model>(network.Compile());
};

TEST_F(Fork, ChildrenAndGrandchildrenRunAndDestroyTheModel) {
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(Runs());
    ASSERT_TRUE(HoldsInChild([&] {
      const bool holds = i % 2 == 0 || (Runs() && HoldsInChild([&] { return Runs(); }));
      model.reset();
      return holds;
    })) << i;
  }
}

TEST_F(Fork, AChildRunsWhileTheParentsOtherThreadsPlanRunAndLog) {
  if (HasSanitizer("address")) GTEST_SKIP() << "its allocator may be locked in the child";
  SetLogSink([](Severity, std::string_view) { std::this_thread::yield(); });
  {
    const auto keep_busy = [&](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i) {
        model->Run(BoxNetwork::FeedsOf(4 + i % 40, 32));
        if (i % 7 == 0) model->ReleaseMemory();
      }
    };
    const std::jthread first(keep_busy), second(keep_busy);
    for (int i = 0; i < 100 && !HasFailure(); ++i) {
      EXPECT_TRUE(HoldsInChild([&] {
        model->ReleaseMemory();
        return Runs();
      })) << i;
    }
  }
  SetLogSink(nullptr);
}

TEST_F(Fork, AChildOfAParentThatSharedWorkUsesItsOwnThread) {
  Threads threads(2);
  const auto count_items = [](Threads& team, const std::function<bool()>& counts) {
    std::atomic<int64_t> items = 0;
    team.ParallelFor(64, 1'000'000, [&](int64_t begin, int64_t end, int /*worker*/) {
      if (counts()) items += end - begin;
    });
    return items.load();
  };
  ASSERT_EQ(count_items(threads, [] { return true; }), 64);
  EXPECT_TRUE(HoldsInChild([&] {
    const auto is_caller = [caller = std::this_thread::get_id()] {
      return std::this_thread::get_id() == caller;
    };
    Threads fresh(2);
    return count_items(threads, is_caller) == 64 && count_items(fresh, is_caller) == 64;
  }));
}

}  // namespace
}  // namespace skiff
