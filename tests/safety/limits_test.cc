// tests/cli/mistakes_test.cc has the same refusals under caps on memory and time.

#include "tests/embed/network.h"

namespace skiff {
namespace {

class LimitsTest : public testing::Test {
 protected:
  void Run(const Variable& y, const Feeds& feeds = {}, const Options& options = {}) const {
    Model(main, {}, {.fetches = {y}, .execution = options}).Run(feeds);
  }

  Program main, startup;
  Builder net{main, startup};
};

TEST_F(LimitsTest, ASmallProgramCannotAskForGigabytes) {
  const Variable y = layers::Mean(layers::FillConstant(net, {1 << 28}, 1));
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "raise it with Options::memory_limit", [&] { Run(y); }));
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "limit is 536870912",
                     [&] { Executor(CPUPlace{}).Run(main, {}, {y}); }));
}

TEST_F(LimitsTest, ManyTensorsCountTogether) {
  std::vector<Variable> parts;
  parts.reserve(100);
  for (int i = 0; i < 100; ++i)
    parts.push_back(layers::FillConstant(net, {1 << 22}, static_cast<float>(i)));
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "more are needed", [&] { Run(layers::Sum(parts)); }));
}

TEST_F(LimitsTest, TheDefaultGrowsWithTheInputs) {
  const Variable x = net.Data("x", {-1, 1});
  const Variable y = layers::Repeat(x, {1 << 20}, 1);
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "limit is 541065216",
                     [&] { Run(y, {{"x", op_test::RandomTensor(DType::kFloat32, {1024, 1})}}); }));
}

TEST_F(LimitsTest, AProgramThatWritesWeightsMayUseTheMachine) {
  constexpr int kRows = 140'000;  // of 4,000 bytes, which is more than 512 MiB
  if (UsableMemory() < int64_t{2} << 30) GTEST_SKIP() << "the machine is too small";
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "row", .dims = {1, 1000}},
                         {.name = "table", .dims = {kRows, 1000}, .persistable = true}};
  desc.blocks[0].ops = {
      {"tile", {{"X", {"row"}}}, {{"Out", {"table"}}}, {{"repeat_times", std::vector{kRows, 1}}}}};
  Executor executor(CPUPlace{});
  executor.Run(Program(desc), {{"row", LoDTensor::From({1, 1000}, Floats(1000, 3))}});
  EXPECT_EQ(executor.scope().Get("table").data<float>().back(), 3);
}

TEST_F(LimitsTest, AnEmptyInputMayNotHideAHugeExtent) {
  const Variable y = layers::ReduceSum(net.Data("x", {-1, -1}), {0});
  const Feeds feeds = {{"x", LoDTensor(DType::kFloat32, {0, int64_t{1} << 40})}};
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "the input \"x\"", [&] { Run(y, feeds); }));
}

TEST_F(LimitsTest, ALoopEndsAtItsLimitInEveryRun) {
  const Model model(EndlessProgram(), {}, {.execution = {.loop_limit = 50}});
  for (int run = 0; run < 2; ++run) {
    std::vector<OpTiming> profile;
    EXPECT_TRUE(Throws(ErrorKind::kValue, "limit of 50 iterations; raise it", [&] {
      model.Run({{"x", LoDTensor::From<float>({1}, {1})}}, {.profile = &profile});
    }));
    EXPECT_EQ(std::ranges::count(profile, "sin", &OpTiming::type), 50);
  }
}

TEST_F(LimitsTest, RankIsLimited) {
  const Variable y = layers::Relu(net.Data("x", {}));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "at most 9, which is a fixed limit",
                     [&] { Run(y, {{"x", LoDTensor::From<float>(Dims(10, 1), {1})}}); }));
}

}  // namespace
}  // namespace skiff
