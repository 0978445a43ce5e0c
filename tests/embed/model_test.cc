// A `Model` as a service uses it. benchmarks/memory_growth.cc measures its resident memory.

#include <malloc.h>

#include <mutex>
#include <random>
#include <thread>

#include "skiff/op_registry.h"
#include "tests/embed/network.h"

namespace skiff {
namespace {

using std::chrono::steady_clock;

class SharedModel : public testing::Test {
 protected:
  const BoxNetwork network;
  const Feeds feeds = BoxNetwork::FeedsOf(8, 8);
};

TEST(FedLoD, MustHaveTheDeclaredDepthIfThereIsOne) {
  const auto sums = [](int lod_level, const std::vector<LoD::Level>& lengths) {
    Program main, startup;
    Builder net(main, startup);
    const Variable x = net.Data("x", {-1, 1}, {.lod_level = lod_level});
    const Variable y = net.Append({"sequence_pool", {{"X", {x}}}, {}, {{"pooltype", "SUM"}}})[0];
    const LoDTensor fed =
        LoDTensor::From<float>({3, 1}, {1, 2, 4}).WithLoD(LoD::FromLengths(lengths));
    return Elements(Model(main, {}, {.fetches = {y}}).Run({{"x", fed}})[0]);
  };
  EXPECT_EQ(sums(2, {{2}, {1, 2}}), (Floats{1, 6}));
  EXPECT_EQ(sums(0, {{1, 2}}), (Floats{1, 6}));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "depth 1, but is declared with lod_level 2",
                     [&] { sums(2, {{1, 2}}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "depth 2, but is declared with lod_level 1",
                     [&] { sums(1, {{2}, {1, 2}}); }));
}

TEST_F(SharedModel, GivesSixteenThreadsTheSerialResults) {
  std::vector<Feeds> inputs;  // more than there are plans, so that some are dropped while in use
  std::vector<std::vector<LoDTensor>> serial;
  const Model alone = network.Compile({.execution = {.threads = 1}});
  for (int64_t i = 0; i < 40; ++i) {
    inputs.push_back(BoxNetwork::FeedsOf(4 + i % 7 * 4, 5 + i % 5 * 6, i % 3));
    serial.push_back(alone.Run(inputs.back()));
  }
  for (const int threads : {1, 2}) {
    const Model model = network.Compile({.execution = {.threads = threads}});
    std::vector<std::jthread> callers;
    callers.reserve(16);
    for (size_t caller = 0; caller < 16; ++caller) {
      callers.emplace_back([&, caller] {
        for (size_t turn = 0; turn < 25; ++turn) {
          const size_t i = (caller * 7 + turn * 3) % inputs.size();
          EXPECT_TRUE(Identical(model.Run(inputs[i]), serial[i])) << i;
          if (turn == caller) model.ReleaseMemory();
        }
      });
    }
  }
}

TEST_F(SharedModel, RemembersNothingOfAnEarlierRun) {
  const Model model = network.Compile();
  const std::vector<LoDTensor> first = model.Run(feeds);
  const std::vector<LoDTensor> kept = {first[0].Clone(), first[1].Clone()};
  model.Run(BoxNetwork::FeedsOf(31, 17, 4));
  EXPECT_TRUE(Identical(model.Run(feeds), kept));
  EXPECT_TRUE(Identical(first, kept));
}

TEST_F(SharedModel, IsReplacedAThousandTimesUnderLoad) {
  const std::string program = SerializeProgram(network.program);
  const std::string weights = SerializeWeights(network.program, network.weights);
  std::mutex mutex;
  Model current = network.Compile();
  const std::vector<LoDTensor> expected = current.Run(feeds);
  const auto call = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Model model = (std::scoped_lock(mutex), Model(current));
      ASSERT_TRUE(Identical(model.Run(feeds), expected));
    }
  };
  const std::jthread first(call), second(call);
  for (int i = 0; i < 1000; ++i) {
    const Program parsed = ParseProgram(program);
    const Model fresh(parsed, ParseWeights(parsed, weights));
    const std::scoped_lock lock(mutex);
    current = fresh;
  }
}

size_t HeapInUse() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST_F(SharedModel, KeepsNothingForEachShapeOrThreadAndGivesTheRestBack) {
  if (HeapInUse() == 0) GTEST_SKIP() << "a sanitizer has replaced the heap";
  const Model model = network.Compile({.execution = {.threads = 1}});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): to repeat
  std::uniform_int_distribution<int64_t> extent(4, 24);
  // A thread's cache of freed blocks counts as in use until it ends, so this one does nothing.
  const auto heap_after = [&](int requests, bool release = false) {
    for (int i = 0; i < requests; ++i)
      std::jthread([&] {
        model.Run(BoxNetwork::FeedsOf(extent(random), extent(random), i % 5));
      }).join();
    if (release) std::jthread([&] { model.ReleaseMemory(); }).join();
    return HeapInUse();
  };
  const size_t unused = heap_after(1, /*release=*/true);
  const size_t plans = heap_after(200) - unused;
  EXPECT_LT(heap_after(2000), unused + plans * 3 / 2);
  EXPECT_LT(heap_after(0, /*release=*/true), unused + plans / 4);
}

TEST_F(SharedModel, ComputesInTheCallersMemory) {
  for (const Place& place : {Place(CPUPlace{}), Place(op_test::TestPlace())}) {
    const Model model = network.Compile({.place = place});
    const std::vector<LoDTensor> expected = model.Run(feeds);
    Floats memory(5000, -7);  // from its second element on, which no vector is aligned to
    const LoDTensor lent = LoDTensor::Borrow(DType::kFloat32, {4999}, &memory[1]);
    for (const size_t i : {0, 1}) {
      const std::vector<LoDTensor> got =
          model.Run(feeds, {.into = {{model.outputs()[i].name, lent}}});
      EXPECT_TRUE(Identical(got, expected));
      EXPECT_EQ(got[i].address(), &memory[1]);
    }
    EXPECT_EQ(memory[0], -7);
    EXPECT_EQ(memory[1 + expected[0].numel()], -7);
  }
}

// A copy of the input or the output would pass the limit.
TEST(CallersMemory, IsReadAndWrittenWithoutACopy) {
  Program program, startup;
  Builder net(program, startup);
  const Variable y = net.Data("x", {-1}) * 2;
  const Model model(program, {}, {.fetches = {y}, .execution = {.memory_limit = 1000}});
  Floats in(1000, 3), out(1000);
  const Feeds feeds = {{"x", LoDTensor::Borrow(DType::kFloat32, {1000}, in.data())}};
  model.Run(feeds, {.into = {{y, LoDTensor::Borrow(DType::kFloat32, {1000}, out.data())}}});
  EXPECT_EQ(out, Floats(1000, 6));
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "limit is 1000", [&] { model.Run(feeds); }));
}

TEST(CallersMemory, TakesAnInputOrAnOutputOfOpenSize) {
  Program program, startup;
  Builder net(program, startup);
  const Variable x = net.Data("x", {-1});
  const Variable found = net.Append({"where_index", {{"Condition", {x}}}})[0];
  const Feeds into = {{x, LoDTensor(DType::kFloat32, {3})}, {found, LoDTensor(DType::kInt64, {9})}};
  const auto got = Model(program, {}, {.fetches = {x, found}})
                       .Run({{"x", LoDTensor::From({3}, Floats{4, 0, 5})}}, {.into = into});
  EXPECT_EQ(Elements(into.at(x)), (Floats{4, 0, 5}));
  EXPECT_EQ(Elements<int64_t>(got[1]), (Dims{0, 2}));
  EXPECT_EQ(got[1].address(), into.at(found).address());
}

TEST(CallersMemory, HoldsNoOtherOutputThatIsTheSameValue) {
  Program program, startup;
  Builder net(program, startup);
  const Variable y = net.Data("x", {-1}) * 2;
  for (const char* name : {"a", "b"}) net.Append({"assign", {{"X", {y}}}, {{"Out", {name}}}});
  const Model model(program, {}, {.fetches = {"a", "b"}});
  for (const char* name : {"a", "b"}) {
    const auto got = model.Run({{"x", LoDTensor::From({1}, Floats{4})}},
                               {.into = {{name, {DType::kFloat32, {1}}}}});
    EXPECT_NE(got[0].address(), got[1].address());
    EXPECT_EQ(Elements(got[0]), Floats{8});
    EXPECT_EQ(Elements(got[1]), Floats{8});
  }
}

TEST_F(SharedModel, RefusesMemoryThatWillNotDo) {
  const Model model = network.Compile();
  const auto run = [&](const Feeds& into) {
    return [&, into] { model.Run(feeds, {.into = into}); };
  };
  const LoDTensor roomy(DType::kFloat32, {9999});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "holds only 5", run({{"map", {DType::kFloat32, {5}}}})));
  EXPECT_TRUE(Throws(ErrorKind::kType, "holds int32", run({{"map", {DType::kInt32, {9999}}}})));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "map, per_box", run({{"mop", roomy}})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overlaps that of \"x\"", run({{"map", feeds.at("x")}})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "overlaps", run({{"map", roomy}, {"per_box", roomy}})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "not on the host",
                     run({{"map", CopyTo(op_test::TestPlace(), roomy)}})));
}

TEST_F(SharedModel, RefusesARunOverItsMemoryLimitAndTakesTheNext) {
  const Model model = network.Compile({.execution = {.memory_limit = 1 << 20}});
  const std::vector<LoDTensor> expected = network.Compile().Run(feeds);
  std::vector<std::vector<LoDTensor>> kept;  // What the caller holds does not count.
  for (int i = 0; i < 200; ++i) {
    EXPECT_TRUE(Identical(kept.emplace_back(model.Run(feeds)), expected));
    if (i % 100 > 0) continue;
    EXPECT_TRUE(Throws(ErrorKind::kMemory, "limit is 1048576",
                       [&] { model.Run(BoxNetwork::FeedsOf(100, 100)); }));
  }
  EXPECT_TRUE(Throws(ErrorKind::kValue, "is -1",
                     [&] { network.Compile({.execution = {.memory_limit = -1}}); }));
}

TEST(MemoryLimit, DoesNotCountWhatAnEarlierRunLeft) {
  Program program, startup;
  Builder net(program, startup);
  const Variable sum = layers::ReduceSum(layers::Sin(net.Data("a", {-1})));
  const Variable wave = layers::Sin(net.Data("b", {-1}));
  const Model model(program, {}, {.fetches = {sum, wave}, .execution = {.memory_limit = 500'000}});
  const LoDTensor large = op_test::RandomTensor(DType::kFloat32, {100'000});
  const LoDTensor small = op_test::RandomTensor(DType::kFloat32, {1});
  model.Run({{"a", large}, {"b", small}});  // fills the arena
  EXPECT_EQ(model.Run({{"a", small}, {"b", large}})[1].numel(), 100'000);
  EXPECT_TRUE(
      Throws(ErrorKind::kMemory, "limit", [&] { model.Run({{"a", large}, {"b", large}}); }));
}

// The step allocates a tensor while its own input and output lie in the arena.
TEST(MemoryLimit, ShrinksTheArenaDuringARunAndDoesNotRepeatTheRun) {
  static int calls = 0;
  static int64_t temporary_size = 0;
  OpRegistry ops = BuiltinOps();
  ops.Define("allocate", "X itself, with a temporary tensor.")
      .In("X")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel([](const NoAttrs&, Emitter& emit) {
        emit.Host<float>(
            [count = emit.In("X").numel()](Threads&, const float* x, float* out) {
              ++calls;
              const LoDTensor temporary(DType::kFloat32, {temporary_size});
              std::copy_n(x, count, out);
            },
            emit.In("X"), emit.Out("Out"));
      });
  Program program, startup;
  Builder net(program, startup, ops);
  const Variable doubled = layers::Scale(net.Data("x", {-1}), 2);
  const Variable sum = layers::ReduceSum(net.Append({"allocate", {{"X", {doubled}}}})[0]);
  const Model model(program, {},
                    {.fetches = {sum}, .execution = {.memory_limit = 500'000, .ops = &ops}});
  const auto sum_of_twos = [&](int64_t count, int64_t temporary) {
    calls = 0;
    temporary_size = temporary;
    return model.Run({{"x", LoDTensor::From({count}, Floats(count, 1))}})[0].data<float>()[0];
  };
  EXPECT_EQ(sum_of_twos(50'000, 0), 100'000);  // needs an arena of 400,000 bytes
  EXPECT_EQ(sum_of_twos(5'000, 100'000), 10'000);
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "limit", [&] { sum_of_twos(50'000, 100'000); }));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(sum_of_twos(50'000, 0), 100'000);
}

TEST_F(SharedModel, StopsAtADeadlineOrWhenAsked) {
  const Model endless(EndlessProgram(), {});
  const Feeds one = {{"x", LoDTensor::From({1}, Floats{1})}};
  const auto soon = steady_clock::now() + std::chrono::milliseconds(20);
  EXPECT_TRUE(
      Throws(ErrorKind::kDeadline, "deadline", [&] { endless.Run(one, {.deadline = soon}); }));
  EXPECT_GE(steady_clock::now(), soon);
  {
    const std::jthread caller([&](const std::stop_token& stop) {
      EXPECT_TRUE(
          Throws(ErrorKind::kCancelled, "cancelled", [&] { endless.Run(one, {.stop = stop}); }));
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  const Model model = network.Compile();
  EXPECT_TRUE(
      Throws(ErrorKind::kDeadline, "deadline", [&] { model.Run(feeds, {.deadline = soon}); }));
  EXPECT_TRUE(Identical(model.Run(feeds, {.deadline = soon + std::chrono::hours(1)}),
                        network.Compile().Run(feeds)));
}

TEST(Cancellation, TakesEffectBetweenTheOperatorsOfOneStage) {
  static std::stop_source source;
  static int calls = 0;
  OpRegistry ops = BuiltinOps();
  ops.Define("cancel", "Asks the run to stop.")
      .In("X")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel([](const NoAttrs&, Emitter& emit) {
        emit.Host<float>([](Threads&, float*) { ++calls, source.request_stop(); }, emit.Out("Out"));
      });
  Program program, startup;
  Builder net(program, startup, ops);
  net.Append({"cancel", {{"X", {net.Append({"cancel", {{"X", {net.Data("x", {-1})}}}})[0]}}}});
  const Model model(program, {}, {.execution = {.ops = &ops}});
  EXPECT_TRUE(Throws(ErrorKind::kCancelled, "cancelled", [&] {
    model.Run({{"x", LoDTensor::From({1}, Floats{1})}}, {.stop = source.get_token()});
  }));
  EXPECT_EQ(calls, 1);
}

TEST_F(SharedModel, DescribesItsOutputs) {
  const std::vector<VarDesc> outputs = network.Compile().outputs();
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_EQ(outputs[0].dims, (Dims{-1, 16, -1, -1}));
  EXPECT_EQ(outputs[0].lod_level, 0);
  EXPECT_EQ(outputs[1].name, "per_box");
}

}  // namespace
}  // namespace skiff
