// Executor and Model: feeds, scopes, caches, stages and memory.

#include <array>
#include <thread>

#include "executor/plan/arena.h"
#include "skiff/analysis.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

using op_test::Near;
using op_test::RandomTensor;

LoDTensor Vector(const Floats& values) { return LoDTensor::From({std::ssize(values)}, values); }

class ExecutorTest : public testing::Test {
 protected:
  void SetUp() override {
    SetLogSink([this](Severity /*severity*/, std::string_view message) {
      compiles += message.starts_with("compiled") ? 1 : 0;
      plans += message.starts_with("planned") ? 1 : 0;
    });
  }
  void TearDown() override { SetLogSink(nullptr); }

  Floats Run(const Variable& fetch, const Floats& input) {
    return Elements(executor.Run(main, {{"x", Vector(input)}}, {fetch})[0]);
  }

  Program main, startup;
  Builder net{main, startup};
  Variable x = net.Data("x", {2});
  Executor executor{CPUPlace{}};
  int compiles = 0;
  int plans = 0;
};

TEST_F(ExecutorTest, PoolsBoxesByTheirLoD) {
  const Variable maps = net.Data("maps", {-1, 1, 4, 4});
  const Variable rois = net.Data("rois", {-1, 4}, {.lod_level = 1});
  const Variable pooled = layers::PrRoiPool(maps, rois);
  // Each image is constant, so a box inside it gives the image's number.
  const LoDTensor images =
      op_test::Tabulate(DType::kFloat32, {2, 1, 4, 4}, [](const Dims& i) { return i[0] + 1; });
  const auto boxes = LoDTensor::From<float>({3, 4}, {0, 0, 2, 2, 1, 1, 3, 3, 0, 1, 2, 3});
  const auto pool = [&](const LoD::Level& lengths) {
    return Elements(
        executor.Run(main, {{"maps", images}, {"rois", boxes.WithLengths(lengths)}}, {pooled})[0]);
  };
  EXPECT_EQ(pool({1, 2}), (Floats{1, 2, 2}));
  EXPECT_EQ(pool({2, 1}), (Floats{1, 1, 2}));
}

TEST_F(ExecutorTest, CompilesOnceAndPlansOncePerShape) {
  const Variable y = layers::Relu(x);
  EXPECT_EQ(Run(y, {-1, 2}), (Floats{0, 2}));
  EXPECT_EQ(Run(y, {3, -4, 5}), (Floats{3, 0, 5}));  // A declared extent is a hint.
  EXPECT_EQ(Run(y, {6, -7}), (Floats{6, 0}));
  EXPECT_EQ(compiles, 1);
  EXPECT_EQ(plans, 2);
}

TEST_F(ExecutorTest, ForgetsThePlansThatWereUsedLeastRecently) {
  const Variable y = layers::Relu(x);
  for (size_t size = 2; size < 102; ++size) {
    Run(y, Floats(1));
    Run(y, Floats(size));
  }
  EXPECT_EQ(plans, 101);
  Run(y, Floats(2));
  EXPECT_EQ(plans, 102);
}

TEST_F(ExecutorTest, NoticesAnEditedProgramAndAChangedWeight) {
  const Variable y = layers::Multiply(
      x, layers::Scale(net.Parameter("w", {1}, {.initializer = ConstantInit(1.5f)}), 2));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "run the startup program", [&] { Run(y, {1, 2}); }));
  executor.Run(startup);
  EXPECT_EQ(Run(y, {1, 2}), (Floats{3, 6}));
  executor.scope().Set("w", Vector({5}));
  EXPECT_EQ(Run(y, {1, 2}), (Floats{10, 20}));
  layers::Assign(x, y);
  EXPECT_EQ(Run(y, {1, 2}), (Floats{1, 2}));
}

TEST_F(ExecutorTest, KeepsWhatAProgramWritesWithoutCompilingAgain) {
  const Variable total = net.Parameter("total", {2});
  layers::Assign(layers::Add(total, x), total);
  executor.Run(startup);
  Run(total, {1, 2});
  std::vector<LoDTensor> fetched = executor.Run(main, {{"x", Vector({10, 20})}}, {total});
  fetched[0].data<float>()[0] = -1;
  EXPECT_EQ(Elements(executor.scope().Get("total")), (Floats{11, 22}));
  EXPECT_EQ(compiles, 2);

  EXPECT_TRUE(Throws(ErrorKind::kValue, "broadcast", [&] { Run(total, {1, 2, 3}); }));
  EXPECT_EQ(Run(total, {0, 0}), (Floats{11, 22}));
}

TEST_F(ExecutorTest, ResultsShareMemoryWithNothing) {
  const Variable y = layers::Relu(x);
  const Variable w = net.Parameter("w", {2}, {.initializer = ConstantInit(1)});
  executor.Run(startup);
  const Names fetches = {
      x, layers::Reshape(x, {2, 1}), y, y, layers::Reshape(y, {1, 2}), w, layers::Relu(w)};
  const Feeds feeds = {{"x", Vector({1, 1})}};
  for (int run = 0; run < 2; ++run) {
    for (LoDTensor& result : executor.Run(main, feeds, fetches)) {
      EXPECT_EQ(Elements(result), (Floats{1, 1}));
      result.data<float>()[0] = -1;
    }
  }
}

TEST_F(ExecutorTest, OverwritesOnlyWhatNothingReadsLater) {
  const Variable doubled = layers::Scale(x, 2);
  const Variable first = layers::Slice(doubled, {0}, {0}, {1});  // a view of its memory
  const Variable sum = layers::Add(layers::Scale(doubled, 10), doubled);
  const Variable shifted = layers::Subtract(sum, layers::Slice(sum, {0}, {0}, {1}));
  Floats input(10'000, 2);
  input[0] = 1;
  Floats expected(input.size(), 24);
  expected[0] = 2;
  EXPECT_EQ(Run(layers::Add(shifted, first), input), expected);
}

TEST_F(ExecutorTest, RefusesWrongFeedsAndFetches) {
  const Variable y = layers::Relu(x);
  net.Data("unused", {1});
  const auto with = [&](const Feeds& feeds, const std::string& fetch) {
    return [this, feeds, fetch] { executor.Run(main, feeds, {fetch}); };
  };
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, R"("x" is missing; the program takes "x", "unused")",
                     with({}, y)));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "no input \"X\"", with({{"X", Vector({1})}}, y)));
  EXPECT_TRUE(Throws(ErrorKind::kType, "is float64, expected float32",
                     with({{"x", Vector({1}).Cast(DType::kFloat64)}}, y)));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "expected rank 1", with({{"x", Vector({1}).Reshaped({1, 1})}}, y)));
  EXPECT_TRUE(
      Throws(ErrorKind::kNotFound, "fetch: the variable \"z\"", with({{"x", Vector({1})}}, "z")));
  EXPECT_TRUE(
      Throws(ErrorKind::kUnsupported, "cannot use cuda:999", [] { Executor{CUDAPlace{999}}; }));
}

TEST_F(ExecutorTest, ListsEveryUnsupportedOperatorButRunsAroundThem) {
  const Variable y = layers::Relu(x);
  main.Edit([&](ProgramDesc& desc) {
    desc.blocks[0].ops.push_back(
        {"zeta", {{"X", {y}}}, {{"Out", {"z"}}}, {{"sub_block", BlockRef{1}}}});
    desc.blocks.push_back({.parent = 0, .ops = {{"alpha"}, {"relu"}}});
    desc.blocks.push_back({.parent = 0, .ops = {{"in_a_block_that_nothing_runs"}}});
  });
  EXPECT_EQ(UnsupportedOps(main), (Names{"alpha", "zeta"}));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "unsupported operators: alpha, zeta",
                     [&] { executor.Run(main, {}, {"z"}); }));
  EXPECT_EQ(Run(y, {-1, 1}), (Floats{0, 1}));
}

TEST_F(ExecutorTest, ShapeArithmeticLeavesTheSteps) {
  const Variable rows = layers::Divide(layers::ShapeOf(layers::Sigmoid(x)),
                                       layers::FillConstant(net, {1}, 2, DType::kInt32));
  const Variable shape = layers::Concat({rows, layers::FillConstant(net, {1}, 2, DType::kInt32)});
  const Variable y = layers::Relu(layers::Reshape(x, shape));
  std::vector<OpTiming> profile;
  const auto result =
      Model(main, Scope(), {.fetches = {y}}).Run({{"x", Vector(Floats(6))}}, {.profile = &profile});
  EXPECT_EQ(result[0].dims(), (Dims{3, 2}));
  ASSERT_EQ(profile.size(), 1U);
  EXPECT_EQ(profile[0].type, "relu");
}

TEST_F(ExecutorTest, AShapeThatDependsOnDataStartsANewStage) {
  const Variable counts = net.Data("counts", {2}, {.dtype = DType::kInt32});
  const Variable before = layers::Scale(x, 2);
  const Variable y =
      layers::Scale(layers::RepeatInterleave(before, layers::Scale(counts, 1, 1)), 1, 1);
  const auto repeat = [&](int32_t first, int32_t second) {
    const Feeds feeds = {{"x", Vector({1, 2})},
                         {"counts", LoDTensor::From<int32_t>({2}, {first, second})}};
    return Elements(executor.Run(main, feeds, {y})[0]);
  };
  EXPECT_EQ(repeat(0, 1), (Floats{3, 5, 5}));
  EXPECT_EQ(repeat(1, 0), (Floats{3, 3, 5}));
  EXPECT_EQ(repeat(-1, -1), Floats{});
  EXPECT_EQ(plans, 1 + 3);  // The first stage does not depend on the counts.
  EXPECT_TRUE(Throws(ErrorKind::kValue, "repeat_interleave (op 2)", [&] { repeat(-2, 0); }));
}

TEST_F(ExecutorTest, ReadsAttributesFromVariables) {
  const Variable image = layers::Reshape(x, {1, 1, 1, -1});
  const Variable parts = net.Data("parts", {1}, {.dtype = DType::kInt64});
  const Variable one = layers::FillConstant(net, {1}, 1, DType::kInt32);
  const Variable pooled = net.Append(
      {.type = "pool2d",
       .inputs = {{"X", {image}}},
       .attrs = {{"adaptive", true}, {"ksize", std::vector<VarRef>{{one}, {parts}}}}})[0];
  const Variable squeezed = net.Append(
      {.type = "squeeze2", .inputs = {{"X", {pooled}}}, .attrs = {{"axes", VarRef{one}}}})[0];
  const Variable y =
      net.Append({.type = "dropout",
                  .inputs = {{"X", {squeezed}}},
                  .attrs = {{"is_test", true},
                            {"dropout_prob", VarRef{layers::FillConstant(net, {1}, 0.75f)}}}})[0];
  EXPECT_EQ(main.Outputs(), Names{y});
  const auto run = [&](int64_t count) {
    return executor.Run(
        main, {{"x", Vector({4, 8, 16, 12})}, {"parts", LoDTensor::From<int64_t>({1}, {count})}},
        {y})[0];
  };
  EXPECT_TRUE(Near(run(2), LoDTensor::From<float>({1, 1, 2}, {2, 4})));
  EXPECT_TRUE(Near(run(1), LoDTensor::From<float>({1, 1, 1}, {4})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "ksize", [&] { run(0); }));
}

TEST_F(ExecutorTest, RefusesToOverwriteWhatWasFetched) {
  const Variable y = layers::Scale(x, 2);
  main.Edit([&](ProgramDesc& desc) {
    desc.blocks[0].ops.push_back({"fetch", {{"X", {y}}}});
    desc.blocks[0].ops.push_back({"relu", {{"X", {y}}}, {{"Out", {y}}}});
  });
  EXPECT_TRUE(
      Throws(ErrorKind::kUnsupported, "relu (op 2): it overwrites", [&] { Run(y, {1, 2}); }));
}

TEST_F(ExecutorTest, RandomOperatorsDrawAnewFromTheSeed) {
  const Variable y = layers::Dropout(layers::FillConstant(net, {200}, 1), 0.5f);
  const auto two_draws = [&](uint64_t seed) {
    Executor seeded(CPUPlace{}, {.seed = seed});
    const Floats first = Elements(seeded.Run(main, {}, {y})[0]);
    return std::pair(first, Elements(seeded.Run(main, {}, {y})[0]));
  };
  EXPECT_EQ(two_draws(1), two_draws(1));
  EXPECT_NE(two_draws(1).first, two_draws(1).second);
  EXPECT_NE(two_draws(1).first, two_draws(2).first);
}

TEST_F(ExecutorTest, CountsFlopsOnceShapesAreKnown) {
  const Variable image = net.Data("image", {1, 3, -1, 8});
  const Variable features = layers::Conv2d(image, net.Parameter("filter", {4, 3, 3, 3}));
  layers::MatMul(features, net.Parameter("matrix", {6, 5}));
  EXPECT_EQ(CountFlops(main, {}), std::nullopt);
  EXPECT_EQ(CountFlops(main, {{"image", {1, 3, 4, 8}}}), 2 * (4 * 2 * 6 * 27 + 4 * 2 * 5 * 6));
}

TEST_F(ExecutorTest, OneModelServesManyThreads) {
  const Variable image = net.Data("image", {1, 16, -1, -1});
  const Variable y = layers::Relu(layers::Conv2d(image, net.Parameter("filter", {24, 16, 3, 3})));
  Scope weights;
  weights.Set("filter", RandomTensor(DType::kFloat32, {24, 16, 3, 3}));
  const Model model(main, weights, {.fetches = {y}});
  const Model serial(main, weights, {.fetches = {y}, .execution = {.threads = 1}});

  std::array<std::jthread, 4> callers;
  for (uint32_t caller = 0; caller < 4; ++caller) {
    callers.at(caller) = std::jthread([&, caller] {
      for (int64_t width = 3; width < 43; ++width) {
        const Feeds feeds = {
            {"image", RandomTensor(DType::kFloat32, {1, 16, 20 + caller % 2, width}, caller)}};
        EXPECT_TRUE(Near(model.Run(feeds)[0], serial.Run(feeds)[0], op_test::kExact));
      }
    });
  }
}

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(100);
  for (size_t i = 0; i < chain.size(); ++i) chain[i] = {1000, i, i + 1};
  EXPECT_EQ(LayOutArena(chain).bytes, 2 * 1024);
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
  const auto random = Elements<int64_t>(RandomTensor(DType::kInt64, {600}, 0, 0, 5000));
  std::vector<Lifetime> buffers(300);
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i] = {random[i], i / 2, i / 2 + static_cast<size_t>(random[300 + i] % 20)};
  }
  const ArenaLayout layout = LayOutArena(buffers);
  for (size_t a = 0; a < buffers.size(); ++a) {
    EXPECT_EQ(layout.offsets[a] % 64, 0);
    EXPECT_LE(layout.offsets[a] + buffers[a].bytes, layout.bytes);
    for (size_t b = a + 1; b < buffers.size() && buffers[b].first <= buffers[a].last; ++b) {
      EXPECT_TRUE(layout.offsets[a] + buffers[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + buffers[b].bytes <= layout.offsets[a]);
    }
  }
}

}  // namespace
}  // namespace skiff
