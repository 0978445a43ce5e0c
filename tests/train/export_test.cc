#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "skiff/op_registry.h"
#include "tests/train/nets.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using op_test::Near;

TEST(Export, KeepsWhatInferenceNeeds) {
  const Classifier net;
  const Trainer trainer = net.Train(30);
  const fs::path folder = testing::TempDir() + "skiff-export-" + std::to_string(getpid());
  fs::create_directories(folder);
  std::ofstream(folder / "net.pdiparams.info") << "the marks of another model";
  EXPECT_EQ(Export(net.main, {net.logits}, trainer.scope(), folder / "net"), Names{});
  EXPECT_FALSE(std::filesystem::exists(folder / "net.pdiparams.info"));
  const Program program = LoadProgram(folder / "net.pdmodel");
  const Model model = Model::Load(folder);
  fs::remove_all(folder);

  Names types;
  for (const OpDesc& op : program.global_block().ops) types.push_back(op.type);
  EXPECT_EQ(types, (Names{"feed", "conv2d", "elementwise_add", "batch_norm", "relu", "dropout",
                          "flatten_contiguous_range", "matmul_v2", "elementwise_add", "fetch"}));
  EXPECT_EQ(program.Weights().size(), 8U);

  // In test mode, a sample's result depends on neither chance nor the rest of the batch.
  Feeds unseen = Classifier::Batch(1000);
  const Floats logits = Elements(model.Run({{"image", unseen["image"]}})[0]);
  const LoDTensor first = LoDTensor::Borrow(kF32, {1, 1, 4, 4}, unseen["image"].bytes().data());
  EXPECT_TRUE(Near(model.Run({{"image", first}})[0].Reshaped({2}), Vector({logits[0], logits[1]})));
  for (size_t i = 0; i < 16; ++i) EXPECT_EQ(logits[2 * i + 1] > logits[2 * i], i % 2 == 1) << i;

  EXPECT_TRUE(
      Throws(ErrorKind::kNotFound, "\"nothing\"", [&] { ForInference(net.main, {"nothing"}); }));
}

TEST(Export, AddsTheOutputsThatPaddleNeeds) {
  Net net;
  const Variable y = nn::LayerNorm(net.builder.Data("x", {-1, 4}));
  const Program program = ForInference(net.main, {y});
  for (const char* slot : {"Mean", "Variance"}) {
    const std::span names = program.global_block().ops.at(1).Output(slot);
    ASSERT_EQ(names.size(), 1U);
    EXPECT_NE(program.global_block().FindVar(names[0]), nullptr);
  }
}

// The defaults are those of Paddle's own schemas.
TEST(Export, AddsTheAttributesThatPaddleNeeds) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable x = net.Data("x", {-1, 3});
  const Variable sum = net.Append({"elementwise_add", {{"X", {x}}, {"Y", {x}}}})[0];
  const Variable top = net.Append({"top_k_v2", {{"X", {sum}}}, {}, {{"k", 2}}})[0];
  const Program program = ForInference(main, {top});
  const auto attr_of = [&](size_t op, const char* name) {
    const Attribute* value = program.global_block().ops.at(op).FindAttr(name);
    return value != nullptr ? *value : Attribute("missing");
  };
  EXPECT_EQ(attr_of(1, "axis"), Attribute(-1));
  EXPECT_EQ(attr_of(2, "k"), Attribute(2));
  EXPECT_EQ(attr_of(2, "largest"), Attribute(true));
  EXPECT_EQ(attr_of(2, "sorted"), Attribute(true));
}

TEST(Export, GoesBackwardsInAWayThatPaddle3MeansAlike) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const auto range = [](const char* steps) -> std::vector<AttrDesc> {
    return {{"axes", Dims{0}}, {"starts", Dims{2}}, {"ends", Dims{-1}}, {steps, Dims{-1}}};
  };
  const Variable x = net.Data("x", {-1});
  const Variable read = net.Append({"strided_slice", {{"Input", {x}}}, {}, range("strides")})[0];
  const Variable written = net.Append(
      {"set_value", {{"Input", {x}}, {"ValueTensor", {layers::Mean(x)}}}, {}, range("steps")})[0];
  Program program = ForInference(main, {read, written});
  for (const int64_t version : {2'006'002, 3'003'001}) {
    program.Edit([&](ProgramDesc& desc) { desc.version = version; });
    const auto outputs =
        Model(program, {}).Run({{"x", LoDTensor::From<float>({4}, {1, 2, 3, 14})}});
    EXPECT_EQ(Elements(outputs[0]), (Floats{3, 2, 1}));
    EXPECT_EQ(Elements(outputs[1]), (Floats{5, 5, 5, 14}));
  }
}

TEST(Export, NamesEveryOperatorThatPaddleLacks) {
  std::ifstream file(SKIFF_PADDLE_OPERATORS);
  std::string heading;
  ASSERT_TRUE(std::getline(file, heading));
  const std::set<std::string> in_paddle(std::istream_iterator<std::string>(file), {});

  ProgramDesc desc = Program().desc();
  Names outputs, lacking;
  for (const std::string& type : BuiltinOps().Types()) {
    if (!in_paddle.contains(type)) lacking.push_back(type);
    if (type == "while" || type.starts_with("conditional_block")) continue;  // They need a block.
    const char* slot = type.ends_with("quantize_linear") ? "Y" : "Out";      // They write no other.
    desc.blocks[0].ops.push_back({.type = type, .outputs = {{slot, {type + ".out"}}}});
    if (!desc.blocks[0].ops.back().IsFeedOrFetch()) outputs.push_back(type + ".out");
  }
  const fs::path folder = testing::TempDir() + "skiff-lacking-" + std::to_string(getpid());
  EXPECT_EQ(Export(Program(desc), outputs, {}, folder / "net"), lacking);
  fs::remove_all(folder);
}

TEST(Export, LeavesTheOldPairOnAFullDisk) {
  Net net;
  const Variable x = net.builder.Data("x", {-1, 1});
  const Variable old = nn::Fc(x, 2);
  const Variable narrow = nn::Fc(x, 1);   // its program is larger than its weights
  const Variable wide = nn::Fc(x, 1000);  // and here it is the other way round
  net.executor.Run(net.startup);
  const fs::path folder = testing::TempDir() + "skiff-pair-" + std::to_string(getpid());
  const auto save = [&](const Variable& y) {
    Export(net.main, {y}, net.executor.scope(), folder / "net");
  };
  const auto width = [&] {
    return Model::Load(folder).Run({{"x", Vector({1}).Reshaped({1, 1})}})[0].dims()[1];
  };
  save(old);

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const auto& [output, room] : {std::pair(narrow, 100U), std::pair(wide, 4000U)}) {
    const rlimit tight{room, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tight);
    const auto failed = Throws(ErrorKind::kIo, "cannot write", [&, y = output] { save(y); });
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_TRUE(failed);
    EXPECT_EQ(width(), 2);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
  }
  std::signal(SIGXFSZ, handler);
  save(wide);
  EXPECT_EQ(width(), 1000);
  fs::remove_all(folder);
}

TEST(Export, KeepsTheOrderOfItsInputsThroughTraining) {
  Net net;
  const Variable a = net.builder.Data("a", {1});
  const Variable y = a + net.builder.Data("b", {1});
  Program exported = net.main;
  SetFeedsAndFetches(exported, {"b", "a"}, {y});
  const std::vector<VarDesc> inputs = ForInference(ForTraining(exported), {y}).Inputs();
  EXPECT_EQ((Names{inputs.at(0).name, inputs.at(1).name}), (Names{"b", "a"}));
}

TEST(Export, ComesBackWithItsConstants) {
  Net net;
  const Variable y = net.builder.Parameter("w", {1}) * net.builder.Parameter("eager_tmp_7", {1}) +
                     net.builder.Parameter("fixed", {1}, {.stop_gradient = true});
  const Program program = ForTraining(ForInference(net.main, {y}));
  Names constants;
  for (const VarDesc& var : program.Weights()) {
    if (var.stop_gradient) constants.push_back(var.name);
  }
  EXPECT_EQ(constants, (Names{"eager_tmp_7", "fixed"}));
}

TEST(Export, ComesBackWithCopiedConstantsAndWithEveryWeightFrozen) {
  Net net;
  const Variable y = net.builder.Parameter("eager_tmp_7_deepcopy_2", {1}) *
                     net.builder.Parameter("eager_tmp_0.w_0", {1});
  const auto marks = [&] {
    const std::vector<VarDesc> weights = ForTraining(ForInference(net.main, {y})).Weights();
    return std::pair(weights.at(0).stop_gradient, weights.at(1).stop_gradient);
  };
  EXPECT_EQ(marks(), std::pair(false, true));
  Freeze(net.main, "*");
  EXPECT_EQ(marks(), std::pair(true, true));
}

TEST(Export, ReplacesAPaddle3ProgramOfItsName) {
  Net net;
  const Variable y = nn::Fc(net.builder.Data("x", {-1, 1}), 2);
  net.executor.Run(net.startup);
  const fs::path folder = testing::TempDir() + "skiff-replace-" + std::to_string(getpid());
  fs::create_directories(folder);
  std::ofstream(folder / "net.json") << R"({"base_code": {}})";
  std::ofstream(folder / "other.json") << R"({"classes": 2})";
  Export(net.main, {y}, net.executor.scope(), folder / "net");
  EXPECT_EQ(FindModel(folder).program.filename(), "net.pdmodel");
  Export(net.main, {y}, net.executor.scope(), folder / "other");
  EXPECT_TRUE(fs::exists(folder / "other.json"));
  fs::remove_all(folder);
}

TEST(Export, ComesBackForTraining) {
  const Classifier net;
  Program exported = ForInference(net.main, {net.logits});
  exported.Edit([](ProgramDesc& desc) {
    for (VarDesc& var : desc.blocks[0].vars) var.stop_gradient = true;
  });
  Program main = ForTraining(exported), startup;
  Builder builder(main, startup);
  const Variable label = builder.Data("label", {-1, 1}, {.dtype = DType::kInt64});
  const Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(builder.Var(net.logits), label));
  Sgd(0.1f).Minimize(loss);

  const Scope weights = net.Train(1).scope();
  Trainer trainer(main, startup, loss, {.weights = weights});
  const Scope before = trainer.scope();
  EXPECT_EQ(Elements(before.Get("fc_0.w_0")), Elements(weights.Get("fc_0.w_0")));
  trainer.Step(Classifier::Batch(0));
  EXPECT_EQ(Changed(before, trainer.scope()),
            (Names{"batch_norm_0.b_0", "batch_norm_0.w_0", "conv2d_0.b_0", "conv2d_0.w_0",
                   "fc_0.b_0", "fc_0.w_0", "step_counter_0"}));
}

TEST(SyncBatchNorm, IsFrozenAndExportedAsABatchNormIs) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const std::string y = nn::BatchNorm(net.Data("x", {-1, 1}));
  Scope weights;
  Executor(CPUPlace{}, weights).Run(startup);
  main.Edit([](ProgramDesc& desc) { desc.blocks[0].ops.back().type = "sync_batch_norm"; });
  Program frozen = main;
  Freeze(frozen, "*");
  // By the running mean of 0 and variance of 1. The batch's own would give -1 and 1.
  for (const Program& program : {ForInference(main, {y}), frozen}) {
    const LoDTensor got = Model(program, weights, {.fetches = {y}})
                              .Run({{"x", LoDTensor::From<float>({2, 1}, {3, 5})}})[0];
    EXPECT_NEAR(got.data<float>()[0], 3, 1e-4);
  }
}

}  // namespace
}  // namespace skiff
