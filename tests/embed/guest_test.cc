// What skiff leaves alone in its host. tests/package/ has hosts with libraries of their own.

#include <sched.h>
#include <sys/resource.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <ctime>
#include <fstream>
#include <iostream>
#include <locale>
#include <thread>

#include "framework/control_groups.h"
#include "skiff/threads.h"
#include "tests/embed/network.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

// In a process where skiff has done nothing yet, `check` must hold and print nothing.
void ExpectInFreshProcess(const std::function<bool()>& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const bool holds = check();
    std::fflush(nullptr);
    _exit(holds ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), testing::Eq(""));
}

std::string ProcessState() {
  std::ostringstream state;
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    state << reinterpret_cast<void*>(action.sa_handler) << sigismember(&blocked, signal);
  }
  const volatile float tiny = std::numeric_limits<float>::denorm_min();
  state << std::setlocale(LC_ALL, nullptr) << std::locale().name() << std::fegetround()
        << fegetexcept() << (tiny * 2 > 0) << fs::current_path();
  return state.str();
}

// Loads, runs, fails in several ways, and destroys.
bool UseSkiff() {
  const BoxNetwork network;
  const TemporaryFolder folder;
  Export(network.program, {"map"}, network.weights, folder.path / "net");
  SaveProgram(network.program, folder.path / "text" / "net.pbtxt");
  LoadProgram(folder.path / "text" / "net.pbtxt");
  const Model model = Model::Load(folder.path, {.execution = {.threads = 64}});
  model.Run({*BoxNetwork::FeedsOf(64, 64).find("x")});
  model.ReleaseMemory();
  return Throws(ErrorKind::kFormat, "", [] { ParseProgram("blocks { nonsense"); }) &&
         Throws(ErrorKind::kFormat, "", [] { ParseProgram({"\x0a\x02\x08\x00", 4}); }) &&
         Throws(ErrorKind::kNotFound, "", [&] { model.Run({}); });
}

TEST(Guest, LeavesSignalsLocaleAndFloatingPointAloneAndPrintsNothing) {
  ExpectInFreshProcess([] {
    std::signal(SIGSEGV, [](int) { _exit(2); });
    std::setlocale(LC_ALL, "C.UTF-8");
    std::fesetround(FE_UPWARD);
    const std::string before = ProcessState();
    return UseSkiff() && ProcessState() == before;
  });
}

TEST(Guest, KeepsNoEarlierCallersRoundingMode) {
  const BoxNetwork network;
  const Feeds feeds = BoxNetwork::FeedsOf(64, 64);
  const Model model = network.Compile();
  std::fesetround(FE_UPWARD);
  model.Run(BoxNetwork::FeedsOf(64, 60));
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(Identical(model.Run(feeds), network.Compile().Run(feeds)));
}

TEST(Guest, WritesTheSameFilesWhateverTheLocale) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\1"; }
  };
  const BoxNetwork network;
  const auto files = [&] {
    const Program reread = ParseProgram(SerializeProgram(network.program, ProgramFormat::kText));
    return SerializeProgram(reread) + SerializeWeights(reread, network.weights);
  };
  const std::string expected = files();
  const std::locale usual = std::locale::global(std::locale(std::locale(), new German));
  EXPECT_EQ(files(), expected);
  std::locale::global(usual);
}

int64_t ThreadsInProcess() { return std::distance(fs::directory_iterator("/proc/self/task"), {}); }

TEST(Guest, StartsNoWorkerForOneThread) {
  ExpectInFreshProcess([] {
    const int64_t before = ThreadsInProcess();
    const Model model = BoxNetwork().Compile({.execution = {.threads = 1}});
    model.Run(BoxNetwork::FeedsOf(64, 64));
    return ThreadsInProcess() == before;
  });
}

TEST(Guest, TakesNoMoreThreadsThanItsAffinityAllows) {
  ExpectInFreshProcess([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    const int64_t before = ThreadsInProcess();
    const Model model = BoxNetwork().Compile();
    model.Run(BoxNetwork::FeedsOf(64, 64));
    return Threads::Resolve(0) == 1 && Threads::Resolve(8) == 1 && ThreadsInProcess() == before;
  });
}

// A file with no name is the list of the process's groups.
using GroupFiles = std::map<std::string, std::string>;

template <typename Read>
auto QuotaIn(const GroupFiles& files, Read read) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    const fs::path file = root.path / (name.empty() ? "proc/self/cgroup" : "sys/fs/cgroup/" + name);
    fs::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }
  return read(root.path);
}

TEST(Guest, ReadsTheTightestMemoryLimitOfItsControlGroups) {
  const auto quota = [](const GroupFiles& files) { return QuotaIn(files, MemoryQuota); };
  EXPECT_EQ(quota({{"", "0::/"}, {"memory.max", "max"}}), std::nullopt);
  EXPECT_EQ(quota({{"", "0::/a/b"}, {"a/memory.max", "5000000000"}, {"a/b/memory.max", "max"}}),
            5'000'000'000);
  EXPECT_EQ(quota({{"", "5:cpu:/\n4:memory:/docker/1f"},
                   {"memory/memory.limit_in_bytes", "9223372036854771712"},
                   {"memory/docker/1f/memory.limit_in_bytes", "268435456"}}),
            268'435'456);
  EXPECT_LT(UsableMemory(), MemoryQuota().value_or(INT64_MAX));
  EXPECT_LT(UsableMemory(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(Guest, KeepsItsDefaultMemoryLimitWithinTheAddressSpace) {
  if (!std::string_view(SKIFF_SANITIZERS).empty()) GTEST_SKIP() << "a sanitizer maps terabytes";
  ExpectInFreshProcess([] {
    const rlimit gigabyte{1'000'000'000, 1'000'000'000};
    setrlimit(RLIMIT_AS, &gigabyte);
    Program main, startup;
    Builder net(main, startup);
    // An input of 4 MB would otherwise allow 4.6 GB.
    const Variable y = layers::Repeat(net.Data("x", {-1, 1}), {500}, 1);
    const Model model(main, {}, {.fetches = {y}});
    const Feeds feeds = {{"x", LoDTensor::From({1'000'000, 1}, Floats(1'000'000))}};
    return Throws(ErrorKind::kMemory, "limit is 896000000;", [&] { model.Run(feeds); });
  });
}

TEST(Guest, ReadsTheTightestQuotaOfItsControlGroups) {
  const auto quota = [](const GroupFiles& files) { return QuotaIn(files, CpuQuota); };
  EXPECT_EQ(quota({}), std::nullopt);
  EXPECT_EQ(quota({{"", "0::/"}, {"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota({{"", "0::/"}, {"cpu.max", "5000 100000"}}), 1);
  EXPECT_EQ(quota({{"", "0::/a/b:c"}, {"a/cpu.max", "250000 100000"}, {"a/b:c/cpu.max", "8 1"}}),
            3);
  EXPECT_EQ(quota({{"", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f"},
                   {"cpu/cpu.cfs_quota_us", "200000"},
                   {"cpu/cpu.cfs_period_us", "100000"}}),
            2);
  EXPECT_EQ(
      quota({{"", "4:cpu:/"}, {"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      std::nullopt);
  EXPECT_LE(Threads::Resolve(0), CpuQuota().value_or(INT32_MAX));
}

// A worker that spun would use all of each pause.
TEST(Guest, UsesNoCpuWhileIdle) {
  const Model model = BoxNetwork().Compile();
  model.Run(BoxNetwork::FeedsOf(64, 64));
  std::clock_t least = CLOCKS_PER_SEC;
  for (int pause = 0; pause < 100 && least >= CLOCKS_PER_SEC / 1000; ++pause) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    least = std::clock() - before;
  }
  EXPECT_LT(least, CLOCKS_PER_SEC / 1000);
}

}  // namespace
}  // namespace skiff
