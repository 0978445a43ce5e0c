// The executor on a device. The `OnDevice` tests run on the stand-in and on a real GPU, and the
// `StandIn` ones look at what only the stand-in can tell. Operators are tested with their cases.

#include <unistd.h>

#include <filesystem>
#include <thread>

#include "executor/run/devices.h"
#include "skiff/group.h"
#include "skiff/op_registry.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/executor/on_device.h"
#include "tests/op_test/test_device.h"
#include "tests/support.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using op_test::TestDevice;

LoDTensor Vector(const Floats& values) { return LoDTensor::From({std::ssize(values)}, values); }

// A small classifier with dropout and batch norm, and its optimiser.
struct Classifier : Net {
  Classifier() { Adam(CosineDecay(0.01f, 20), {.clip_global_norm = 1}).Minimize(loss); }

  static Feeds Batch(uint32_t seed) {
    return {{"images", RandomTensor(kF32, {4, 2, 6, 6}, seed % 2)},
            {"labels", LoDTensor::From<int64_t>({4, 1}, {0, 1, 2, seed % 2})}};
  }

  Variable features = layers::Pool2d(
      layers::Relu(
          nn::BatchNorm(nn::Conv2d(net.Data("images", {-1, 2, 6, 6}), 4, 3, {.bias = false}))),
      {.ksize = {2, 2}, .strides = {2, 2}});
  Variable logits = nn::Fc(layers::Dropout(features, 0.25f), 3);
  Variable loss = layers::Mean(
      layers::SoftmaxCrossEntropy(logits, net.Data("labels", {-1, 1}, {.dtype = DType::kInt64})));
};

INSTANTIATE_TEST_SUITE_P(StandIn, OnDevice, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Gpu, OnDevice, testing::Values(true));

TEST_P(OnDevice, TensorsMoveOnlyWhenAsked) {
  const LoDTensor original = Vector({1, 2, 3}).WithLengths({1, 2});
  const LoDTensor there = CopyTo(place, original);
  EXPECT_EQ(there.place(), place);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "ToHost", [&] { there.data<float>(); }));
  EXPECT_EQ(there.Clone().place(), place);
  EXPECT_TRUE(Near(there.Clone().ToHost(), original));
  EXPECT_TRUE(Near(ParseTensor(SerializeTensor(there)), original));
  EXPECT_TRUE(Near(Executor(CPUPlace{}).Run(main, {{"x", there}}, {x + 0})[0], original));
}

TEST_P(OnDevice, TakesAndGivesDeviceTensors) {
  const Variable y = x * 2;
  const Variable extents = layers::ShapeOf(x);
  const LoDTensor owner = CopyTo(place, Vector({0, 1, 2, 3, 4, 5}));
  const LoDTensor tail = BorrowAt(place, kF32, {5}, static_cast<float*>(owner.address()) + 1);
  const std::vector<LoDTensor> got =
      Executor(place, {.device_outputs = true}).Run(main, {{"x", tail}}, {y, x, extents});
  for (const LoDTensor& tensor : got) EXPECT_EQ(tensor.place(), place);
  EXPECT_TRUE(Near(got[0].ToHost(), Vector({2, 4, 6, 8, 10})));
  EXPECT_NE(got[1].address(), tail.address());
  EXPECT_EQ(Elements<int32_t>(got[2].ToHost()), std::vector{5});
}

TEST_P(OnDevice, ReplaysWithNewInputsAndNewRandomNumbers) {
  const Variable y = layers::Dropout(x, 0.5f);
  Executor device(place);
  Executor host(CPUPlace{});
  for (uint32_t run = 0; run < 6; ++run) {
    const Feeds feeds = {{"x", RandomTensor(kF32, {run == 3 ? 500 : 300}, run)}};
    EXPECT_TRUE(Near(device.Run(main, feeds, {y})[0], host.Run(main, feeds, {y})[0])) << run;
  }
}

TEST_P(OnDevice, MovesMoreThanItCanStageAtOnce) {
  const Variable view = layers::Reshape(x, {-1});
  const Variable computed = -(-x);
  // Two of the first size do not fit together, and one of the second does not fit at all.
  for (const int64_t count : {Stream::kStagingBytes / 6, Stream::kStagingBytes / 3 + 5}) {
    const LoDTensor large = RandomTensor(kF32, {count});
    for (const LoDTensor& tensor : Executor(place).Run(main, {{"x", large}}, {view, computed}))
      EXPECT_TRUE(Near(tensor, large, op_test::kExact));
  }
}

TEST_P(OnDevice, NamesTheFirstBadIndexAndGoesOn) {
  const Variable ids = net.Data("ids", {-1}, {.dtype = DType::kInt64});
  const Variable rows = layers::LookupTable(ids, layers::Reshape(x, {-1, 1}));
  Executor executor(place);
  const auto look_up = [&](const std::vector<int64_t>& values) {
    return executor.Run(main, {{"x", Vector({5, 6})}, {"ids", LoDTensor::From({3}, values)}},
                        {rows})[0];
  };
  for (int run = 0; run < 3; ++run) {
    EXPECT_TRUE(
        Throws(ErrorKind::kValue,
               "lookup_table_v2 (op 1): input Ids \"ids\" holds a value outside [0, 2) at index 1",
               [&] { look_up({0, int64_t{1} << 40, -1}); }));
    EXPECT_EQ(Elements(look_up({1, 0, 1})), (Floats{6, 5, 6}));
  }
}

TEST_P(OnDevice, SurvivesRunningOutOfMemory) {
  const Variable huge = layers::ReduceSum(layers::Repeat(layers::Repeat(x, {1 << 20}), {1 << 20}));
  const Variable y = x + 1;
  Executor executor(place, {.memory_limit = INT64_MAX});
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "out of memory",
                     [&] { executor.Run(main, {{"x", Vector({1})}}, {huge}); }));
  EXPECT_TRUE(Near(executor.Run(main, {{"x", Vector({1})}}, {y})[0], Vector({2})));
}

TEST_P(OnDevice, ShowsTheCopiesAroundWhatRunsOnTheHost) {
  OpRegistry ops = BuiltinOps();
  ops.Define("backwards", "X backwards.")
      .In("X")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel([](const NoAttrs&, Emitter& emit) {
        emit.Host<float>(
            [n = emit.In("X").numel()](Threads&, const float* from, float* to) {
              std::reverse_copy(from, from + n, to);
            },
            emit.In("X"), emit.Out("Out"));
      });
  Builder custom(main, startup, ops);
  const Variable reversed =
      custom.Append({"backwards", {{"X", {layers::Abs(custom.Var("x"))}}}})[0];
  const Variable y = layers::RepeatInterleave(reversed, layers::Cast(reversed, DType::kInt32));
  const ModelOptions options{.place = place, .fetches = {y}, .execution = {.ops = &ops}};
  const Model model(main, {}, options);
  EXPECT_TRUE(Near(model.Run({{"x", Vector({-1, 2})}})[0], Vector({2, 2, 1})));

  Names types;
  for (const Program optimized = Optimized(main, {}, options);
       const OpDesc& op : optimized.global_block().ops)
    types.push_back(op.type);
  EXPECT_EQ(types, (Names{"abs", "memcpy_d2h", "backwards", "memcpy_h2d", "cast", "memcpy_h2d",
                          "memcpy_d2h", "repeat_interleave", "fetch"}));
}

TEST_P(OnDevice, ConvolvesLentMemoryThatIsBarelyAligned) {
  const Variable image = layers::Reshape(x, {1, 1, 2, 2});
  const Variable y = layers::Conv2d(image, image);
  const LoDTensor owner = CopyTo(place, Vector({0, 1, 2, 3, 4}));
  const LoDTensor tail = BorrowAt(place, kF32, {4}, static_cast<float*>(owner.address()) + 1);
  EXPECT_EQ(Elements(Executor(place).Run(main, {{"x", tail}}, {y})[0]), Floats{30});
}

// Without them every result would still be right, so no other test would tell.
TEST_P(OnDevice, HasLibrariesForTheUsualLayers) {
  Device& device = *DeviceAt(place);
  EXPECT_NE(device.Prepare(Gemm{kF32, false, false, false, 64, 64, 64, 1, 1, {64}, {64}, {64}, 16}),
            nullptr);
  const LibraryConv::Axis axis{
      .input = 56, .output = 56, .window = 3, .pad = 1, .stride = 1, .dilation = 1};
  using enum LibraryConv::Pass;
  for (const LibraryConv::Pass pass : {kForward, kBackwardData, kBackwardFilter}) {
    EXPECT_NE(device.Prepare(LibraryConv{pass, kF32, false, false, 8, 64, 64, 1, axis, axis}),
              nullptr);
  }
}

TEST_P(OnDevice, ConvolvesWhateverUseCudnnSays) {
  const Variable image = layers::Reshape(x, {1, 1, 2, 2});
  for (const bool use_cudnn : {true, false}) {
    const Variable y = net.Append(
        {"conv2d", {{"Input", {image}}, {"Filter", {image}}}, {}, {{"use_cudnn", use_cudnn}}})[0];
    EXPECT_EQ(Elements(Executor(place).Run(main, {{"x", Vector({1, 2, 3, 4})}}, {y})[0]),
              Floats{30});
  }
}

TEST_P(OnDevice, ServesSeveralThreadsFromOneModel) {
  const Model model(main, {}, {.place = place, .fetches = {x * 3}});
  std::vector<std::jthread> callers;
  for (const float value : Floats{1, 2, 3, 4}) {
    callers.emplace_back([&model, value] {
      for (int run = 0; run < 20; ++run)
        EXPECT_TRUE(Near(model.Run({{"x", Vector({value})}})[0], Vector({3 * value})));
    });
  }
}

TEST_P(OnDevice, TrainsAsTheCpuDoesAndResumesThere) {
  Classifier c;
  Trainer device(c.main, c.startup, c.loss, {.place = place});
  Trainer host(c.main, c.startup, c.loss);
  for (uint32_t step = 0; step < 12; ++step) {
    EXPECT_NEAR(device.Step(c.Batch(step)).loss, host.Step(c.Batch(step)).loss, 1e-4) << step;
  }
  EXPECT_EQ(device.scope().Get("fc_0.w_0").place(), place);

  Feeds spoilt = c.Batch(0);
  spoilt["images"].data<float>()[7] = std::numeric_limits<float>::infinity();
  EXPECT_TRUE(Throws(ErrorKind::kValue, "conv2d (op 0)", [&] { device.Step(spoilt); }));

  const fs::path file = fs::path(testing::TempDir()) / ("skiff-device-" + std::to_string(getpid()));
  SaveCheckpoint(device.Snapshot(), file);
  host.Restore(LoadCheckpoint(file));
  fs::remove(file);
  EXPECT_NEAR(device.Step(c.Batch(1)).loss, host.Step(c.Batch(1)).loss, 1e-5);
}

TEST_P(OnDevice, UndoesAStepThatSpoilsOnlyAWeight) {
  const Variable loss = layers::Sqrt(net.Parameter("w", {1}));
  Sgd(1).Minimize(loss);
  Trainer trainer(main, startup, loss, {.place = place});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "left \"w\" not finite", [&] { trainer.Step({}); }));
  EXPECT_TRUE(Near(trainer.scope().Get("w").ToHost(), Vector({0})));
}

// The CPU's results on these are held to Paddle's by the reference cases.
TEST_P(OnDevice, RunsTheOcrModels) {
  const fs::path models = fs::path(SKIFF_REFERENCE_DIR) / "models";
  if (!fs::exists(models / "ppocr_v4_det"))
    GTEST_SKIP() << "skipped: there are no models in " << models;
  for (const auto& [name, dims] : std::map<std::string, Dims>{{"ppocr_v2_cls", {2, 3, 48, 96}},
                                                              {"ppocr_v4_det", {1, 3, 64, 64}},
                                                              {"ppocr_v4_rec", {1, 3, 48, 32}}}) {
    const Feeds feeds = {{"x", RandomTensor(kF32, dims)}};
    const LoDTensor expected = Model::Load(models / name).Run(feeds)[0];
    const Model model = Model::Load(models / name, {.place = place});
    for (int run = 0; run < 2; ++run)
      EXPECT_TRUE(Near(model.Run(feeds)[0], expected, {{1e-3, 1e-7}})) << name;
  }
}

TEST_P(OnDevice, RunsTheOcrModelsClassifierInFloat16) {
  const fs::path model = fs::path(SKIFF_REFERENCE_DIR) / "models/ppocr_v2_cls";
  if (!fs::exists(model)) GTEST_SKIP() << "skipped: there is no " << model;
  const Feeds feeds = {{"x", RandomTensor(kF32, {1, 3, 48, 48})}};
  const ModelOptions options{.place = place, .execution = {.precision = Precision::kFloat16}};
  // Float16 keeps three digits, and the probabilities come after some fifty layers.
  EXPECT_TRUE(Near(Model::Load(model, options).Run(feeds)[0], Model::Load(model).Run(feeds)[0],
                   {{0, 2e-2}}));
}

class StandIn : public testing::Test, protected Net {
 protected:
  TestDevice& device = TestDevice::Add();
};

TEST_F(StandIn, WeightsGoUpOnceAndDeviceTensorsNever) {
  const Variable y = layers::Reshape(x, {-1, 1}) * net.Parameter("w", {1000});
  Scope weights;
  weights.Set("w", RandomTensor(kF32, {1000}));
  const Model model(
      main, weights,
      {.place = device.place(), .fetches = {y}, .execution = {.device_outputs = true}});
  EXPECT_EQ(device.counts.bytes_to_device, 4000);
  for (const int64_t rows : {100, 200}) {
    const LoDTensor input = CopyTo(device.place(), RandomTensor(kF32, {rows}));
    device.counts.bytes_to_device = 0;
    model.Run({{"x", input}});
    EXPECT_EQ(device.counts.bytes_to_device, 0);
  }
  EXPECT_EQ(device.counts.bytes_to_host, 0);
}

TEST_F(StandIn, TrainingSettlesIntoReplaysThatMoveOnlyTheBatch) {
  Classifier c;
  Trainer trainer(c.main, c.startup, c.loss, {.place = device.place()});
  for (uint32_t step = 0; step < 10; ++step) trainer.Step(c.Batch(step));
  device.counts.launches = device.counts.replays = device.counts.bytes_to_device =
      device.counts.bytes_to_host = 0;
  trainer.Step(c.Batch(0));
  EXPECT_EQ(device.counts.launches, 0);
  EXPECT_EQ(device.counts.replays, 1);
  // With the status and dropout's key; and back, the status, the loss and the probe.
  EXPECT_EQ(device.counts.bytes_to_device, (4 * 2 * 6 * 6) * 4 + 4 * 8 + 8 + 8);
  EXPECT_EQ(device.counts.bytes_to_host, 8 + 4 + 4);
}

TEST_F(StandIn, GoesOnStepByStepIfItCannotRecord) {
  device.can_record = false;
  const Model model(main, {}, {.place = device.place(), .fetches = {x + 1}});
  for (const float value : Floats{1, 2, 3})
    EXPECT_EQ(Elements(model.Run({{"x", Vector({value})}})[0]), Floats{value + 1});
  EXPECT_EQ(device.counts.replays, 0);
}

TEST_F(StandIn, RecordsAgainAfterOneSpoiltRecording) {
  const Model model(main, {}, {.place = device.place(), .fetches = {x + 1}});
  for (const bool can_record : {true, false, true}) {
    device.can_record = can_record;
    EXPECT_EQ(Elements(model.Run({{"x", Vector({1})}})[0]), Floats{2});
  }
  EXPECT_EQ(device.counts.replays, 1);
}

TEST_F(StandIn, ReplaysWhateverOtherCallersHold) {
  const Variable y = x + 1;
  const Feeds feeds = {{"x", Vector({1})}};
  Executor other(device.place(), {.passes = {.replay = false}, .device_outputs = true});
  Executor executor(device.place());
  std::vector<LoDTensor> held;
  for (int run = 0; run < 12; ++run) {
    if (run == 2) device.counts.replays = 0;
    executor.Run(main, feeds, {y});
    held.push_back(other.Run(main, feeds, {y})[0]);
  }
  EXPECT_EQ(device.counts.replays, 10);
}

TEST_F(StandIn, ReplaysManyShapesAndAsksTheLibrariesOnceForEach) {
  constexpr int64_t kWidths = 24;
  const Variable row = layers::Reshape(x, {1, -1});
  const Variable y = layers::MatMul(row, layers::Transpose(row, {1, 0})) +
                     layers::MatMul(row + 1, layers::Transpose(row, {1, 0}));
  const Model model(
      main, {},
      {.place = device.place(), .fetches = {y}, .execution = {.passes = {.fuse = false}}});
  for (int round = 0; round < 4; ++round) {
    device.counts.replays = 0;
    for (int64_t width = 1; width <= kWidths; ++width)
      model.Run({{"x", RandomTensor(kF32, {100 * width})}});
  }
  EXPECT_EQ(device.counts.replays, kWidths);
  EXPECT_EQ(device.counts.prepared_calls, kWidths);
}

TEST_F(StandIn, StopsWaitingForACollectiveThatCannotFinish) {
  struct BrokenGroup final : Group {
    explicit BrokenGroup(TestDevice& gpu) : Group({.size = 2}), device(gpu) {}

    void AllReduceSum(const Buffer& /*buffer*/) override { device.is_stuck = true; }
    void Broadcast(const Buffer& /*buffer*/, int /*root*/) override {}
    void CheckQueued() override {
      if (++checks < 3) return;
      device.is_stuck = false;
      throw Error(ErrorKind::kDevice, "the link is broken");
    }

    TestDevice& device;
    int checks = 0;
  };
  BrokenGroup group(device);
  const Variable sum = net.Append({"c_allreduce_sum", {{"X", {x}}}})[0];
  Executor executor(device.place(), {.group = &group});
  EXPECT_TRUE(Throws(ErrorKind::kDevice, "the link is broken",
                     [&] { executor.Run(main, {{"x", Vector({1})}}, {sum}); }));
}

TEST_F(StandIn, TellsWhenItIsLost) {
  EXPECT_TRUE(IsUsable(CPUPlace{}));
  device.capacity = 0;
  EXPECT_TRUE(IsUsable(device.place()));
  device.capacity = 1000;
  device.is_lost = true;
  EXPECT_FALSE(IsUsable(device.place()));
}

TEST_F(StandIn, GivesIdleMemoryUpBeforeItRefuses) {
  device.capacity = 1000;
  device.Allocate(600, Device::kCommonPool);
  const std::shared_ptr<void> held = device.Allocate(700, Device::kCommonPool);
  EXPECT_TRUE(Throws(ErrorKind::kMemory, "of which skiff holds 700",
                     [&] { device.Allocate(600, Device::kCommonPool); }));
}

TEST_F(StandIn, FindsAddressesOfTheHostAndStrayWrites) {
  float on_host = 0;
  const LoDTensor misplaced = BorrowAt(device.place(), kF32, {1}, &on_host);
  EXPECT_THROW(Executor(device.place()).Run(main, {{"x", misplaced}}, {x + 1}), std::logic_error);

  const std::shared_ptr<void> memory = device.Allocate(4, Device::kCommonPool);
  static_cast<float*>(device.Resolve(memory.get()))[1] = 0;
  EXPECT_THROW(device.NewStream()->Wait(), std::logic_error);
}

}  // namespace
}  // namespace skiff
