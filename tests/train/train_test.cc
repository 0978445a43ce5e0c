#include <algorithm>
#include <cmath>
#include <numeric>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"
#include "tests/train/nets.h"

namespace skiff {
namespace {

using op_test::Near;

LoDTensor Classes(const std::vector<int64_t>& values) {
  return LoDTensor::From({std::ssize(values), 1}, values);
}

TEST(Training, TheFirstProgramRuns) {
  const LoDTensor features = LoDTensor::From({3, 12, 6, 4}, Floats(3 * 12 * 6 * 4, 2));
  const LoDTensor boxes =
      op_test::Tabulate(kF32, {6, 4}, [](const Dims& i) { return i[1] < 2 ? 1 : 9; });

  skiff::Program main, startup;
  skiff::Builder net(main, startup);
  auto x = net.Data("X", {-1, 12, 6, 4});
  auto rois = net.Data("ROIs", {-1, 4}, {.lod_level = 1});
  auto pooled =
      layers::PrRoiPool(x, rois, {.spatial_scale = 0.25f, .pooled_height = 2, .pooled_width = 2});
  auto loss = layers::Mean(pooled);
  skiff::Sgd(1e-3f).Minimize(loss);

  skiff::Executor exe{skiff::CPUPlace{}};
  exe.Run(startup);
  auto out = exe.Run(main, {{"X", features}, {"ROIs", boxes.WithLengths({1, 2, 3})}}, {loss});

  ASSERT_EQ(out[0].numel(), 1);
  EXPECT_FLOAT_EQ(Elements(out[0])[0], 2);  // Any average inside a constant image is that constant.
}

TEST(Layers, DoArithmetic) {
  Net net;
  const Variable x = net.builder.Data("x", {-1});
  const Variable y = (2 * x + 1) * (x - 3) / (10 - x) + 8 / x - x / 4 + (1 + -x * 2);
  const auto expected = [](float v) {
    return (2 * v + 1) * (v - 3) / (10 - v) + 8 / v - v / 4 + 1 - 2 * v;
  };
  EXPECT_TRUE(Near(net.Compute(y, {{"x", Vector({1, 6})}}), Vector({expected(1), expected(6)})));

  using namespace layers;  // NOLINT(google-build-using-namespace): this is about all of them.
  const auto at_half = [&](const Variable& result) {
    return Elements(net.Compute(result, {{"x", Vector({0.5f})}}))[0];
  };
  EXPECT_NEAR(at_half(Sum({Sin(x), 2 * Cos(x), 3 * Tanh(x), 4 * Exp(x), 5 * Log(x)})),
              std::sin(0.5) + 2 * std::cos(0.5) + 3 * std::tanh(0.5) + 4 * std::exp(0.5) +
                  5 * std::log(0.5),
              1e-5);
  EXPECT_FLOAT_EQ(at_half(Sqrt(8 * x) + Rsqrt(32 * x) + Pow(x, 3) + Pow(8 * x, -x)), 2.875f);
  EXPECT_FLOAT_EQ(at_half(Abs(-x) + Floor(-x) + Maximum(x, FillLike(x, 4)) + Minimum(x, -4 * x)),
                  1.5f);
}

TEST(Layers, JudgePredictions) {
  Net net;
  const Variable x = net.builder.Data("x", {-1, 2});
  const Variable label = net.builder.Data("label", {-1, 1}, {.dtype = DType::kInt64});
  const Variable ones = layers::FillLike(x, 1);
  const auto compute = [&](const Variable& result) {
    const LoDTensor out = net.Compute(
        result, {{"x", Vector({0, 3, 1.5f, 1}).Reshaped({2, 2})}, {"label", Classes({1, 1})}});
    return out.Reshaped({out.numel()});
  };
  const auto softplus = [](float v) { return std::log1p(std::exp(v)); };

  EXPECT_TRUE(Near(compute(layers::SquaredError(x, ones)), Vector({1, 4, 0.25f, 0})));
  EXPECT_TRUE(Near(compute(layers::SmoothL1(x, ones)), Vector({0.5f, 1.5f, 0.125f, 0})));
  EXPECT_TRUE(Near(compute(layers::SigmoidCrossEntropy(x, ones)),
                   Vector({softplus(0), softplus(-3), softplus(-1.5f), softplus(-1)})));
  const LoDTensor entropy = Vector({softplus(-3), softplus(0.5f)});
  EXPECT_TRUE(Near(compute(layers::SoftmaxCrossEntropy(x, label)), entropy));
  EXPECT_TRUE(Near(compute(layers::CrossEntropy(layers::Softmax(x), label)), entropy));
  EXPECT_TRUE(Near(compute(layers::Accuracy(x, label)), Vector({0.5f})));
  EXPECT_TRUE(Near(compute(layers::ReduceSum(x, {1})), Vector({3, 2.5f})));
  EXPECT_TRUE(Near(compute(layers::ReduceMean(x)), Vector({1.375f})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "the target",
                     [&] { layers::SquaredError(x, layers::Cast(label, kF32)); }));
}

TEST(Nn, CreatesAndSharesParameters) {
  Net net;
  const Variable image = net.builder.Data("image", {-1, 4, 6, 6});
  const Variable conv = nn::Conv2d(image, 6, 3, {.stride = 2, .padding = 1, .groups = 2});
  const Variable normal = nn::LayerNorm(nn::BatchNorm(conv));
  EXPECT_EQ(ToString(nn::Fc(normal, 5, {.name = "head"}).meta().value_or(TensorMeta{})),
            "float32[?, 5]");
  nn::Fc(conv, 5, {.name = "head"});
  nn::Embedding(net.builder.Data("ids", {-1}, {.dtype = DType::kInt64}), 7, 2);

  Names weights;
  for (const VarDesc& var : net.main.Weights()) weights.push_back(var.name + ToString(var.dims));
  EXPECT_EQ(weights, (Names{"batch_norm_0.b_0[6]", "batch_norm_0.w_0[6]", "batch_norm_0.w_1[6]",
                            "batch_norm_0.w_2[6]", "conv2d_0.b_0[6]", "conv2d_0.w_0[6, 2, 3, 3]",
                            "embedding_0.w_0[7, 2]", "head.b_0[5]", "head.w_0[54, 5]",
                            "layer_norm_0.b_0[54]", "layer_norm_0.w_0[54]"}));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "head.w_0", [&] { nn::Fc(image, 5, {.name = "head"}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "groups", [&] { nn::Conv2d(image, 6, 3, {.groups = 3}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "unknown", [&] { nn::Fc(net.builder.Data("x", {1, -1}), 5); }));

  // Another builder's numbers pass over the layers that the program has.
  Builder later(net.main, net.startup);
  nn::BatchNorm(later.Var(conv));
  EXPECT_NE(net.main.global_block().FindVar("batch_norm_1.w_0"), nullptr);
}

TEST(Nn, InitialisersHaveTheirVariance) {
  const auto mean_square = [](const Dims& dims, const Initializer& initializer) {
    Net net;
    const Floats w = Elements(net.Compute(net.builder.Parameter("w", dims, {kF32, initializer})));
    return std::inner_product(w.begin(), w.end(), w.begin(), 0.0) / static_cast<double>(w.size());
  };
  // With 18,000 values or more, 4% is over three standard errors.
  EXPECT_NEAR(mean_square({100, 300}, XavierInit()) / (2.0 / 400), 1, 0.04);
  EXPECT_NEAR(mean_square({100, 300}, KaimingInit()) / (2.0 / 100), 1, 0.04);
  EXPECT_NEAR(mean_square({100, 20, 3, 3}, KaimingInit()) / (2.0 / 180), 1, 0.04);
  EXPECT_NEAR(mean_square({100, 300}, NormalInit(1, 2)) / 5, 1, 0.04);
}

// Where `optimizer` takes (a, b) from (3, -4), on the loss (a² + b²) / 2, whose gradient is (a, b).
LoDTensor Descend(const Optimizer& optimizer, int steps) {
  Net net;
  const Variable a = net.builder.Parameter("a", {1}, {.initializer = ConstantInit(3)});
  const Variable b = net.builder.Parameter("b", {1}, {.initializer = ConstantInit(-4)});
  EXPECT_EQ(optimizer.Minimize((a * a + b * b) / 2).size(), 2U);
  net.executor.Run(net.startup);
  for (int i = 0; i < steps; ++i) net.executor.Run(net.main);
  const Scope& scope = net.executor.scope();
  return Vector({Elements(scope.Get("a"))[0], Elements(scope.Get("b"))[0]});
}

TEST(Optimizers, ClipAndDecay) {
  EXPECT_TRUE(Near(Descend(Sgd(0.5f), 2), Vector({0.75f, -1})));
  EXPECT_TRUE(Near(Descend(Sgd(0.5f, {.weight_decay = 0.5f}), 1), Vector({0.75f, -1})));
  EXPECT_TRUE(Near(Descend(Sgd(1, {.clip_value = 3.5f}), 1), Vector({0, -0.5f})));
  EXPECT_TRUE(Near(Descend(Sgd(1, {.clip_norm = 1}), 1), Vector({2, -3})));
  EXPECT_TRUE(Near(Descend(Sgd(1, {.clip_global_norm = 1}), 1), Vector({2.4f, -3.2f})));
  EXPECT_TRUE(Near(Descend(Sgd(1, {.clip_global_norm = 9}), 1), Vector({0, 0})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "learning rate", [] { Sgd(-1); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "clip_norm", [] { Sgd(1, {.clip_norm = NAN}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "beta2", [] { Adam(1, {}, {.beta2 = 1}); }));
}

// The values are those of torch.optim, after five steps.
TEST(Optimizers, FollowPyTorch) {
  const Regularization decay{.weight_decay = 0.1f};
  EXPECT_TRUE(Near(Descend(Momentum(0.1f, decay), 5), Vector({-0.3107665f, 0.4143554f})));
  EXPECT_TRUE(Near(Descend(Momentum(0.1f, {}, {.momentum = 0.5f, .nesterov = true}), 5),
                   Vector({1.0310034f, -1.3746712f})));
  EXPECT_TRUE(
      Near(Descend(Adam(0.5f, decay, {.epsilon = 0.5f}), 5), Vector({0.9358100f, -1.8249547f})));
  EXPECT_TRUE(Near(Descend(AdamW(0.5f, decay), 5), Vector({0.2022684f, -0.9261407f})));
}

TEST(Optimizers, FollowTheirSchedule) {
  const auto expect_rates = [](const LearningRate& rate, const Floats& expected) {
    Net net;
    const Variable w = net.builder.Parameter("w", {1});
    Sgd(rate).Minimize(-w);
    net.executor.Run(net.startup);
    float total = 0;
    for (const float now : expected) {
      EXPECT_NEAR(Elements(net.executor.Run(net.main, {}, {w})[0])[0], total += now, 1e-5);
    }
  };
  expect_rates(PiecewiseDecay({2, 3}, {4, 2, 1}), {4, 4, 2, 1, 1});
  expect_rates(ExponentialDecay(4, 2, 0.25f), {4, 2, 1, 0.5f});
  expect_rates(CosineDecay(5, 3, 1), {5, 4, 2, 1, 1});
  expect_rates(LinearWarmup(PiecewiseDecay({1}, {8, 4}), 4), {2, 2, 3, 4, 4});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "expected 2", [] { PiecewiseDecay({1}, {1}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "0 steps", [] { CosineDecay(1, 0); }));
}

TEST(Trainer, ARestoredRunEqualsAnUnbrokenOne) {
  const Classifier net;
  const Trainer unbroken = net.Train(6, /*seed=*/5);
  Trainer other = net.Train(1, /*seed=*/9);
  other.Restore(net.Train(3, /*seed=*/5).Snapshot());
  while (other.steps() < 6) other.Step(Classifier::Batch(other.steps()));
  EXPECT_EQ(Changed(unbroken.scope(), other.scope()), Names{});

  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "optimiser",
                     [&] { other.Restore(Classifier(Sgd(1)).Train(0).Snapshot()); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "the program lacks",
                     [&] { Classifier(Sgd(1)).Train(0).Restore(other.Snapshot()); }));
  Checkpoint wider = other.Snapshot();
  wider.variables.Set("fc_0.b_0", Vector({1, 2, 3}));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "float32[3]", [&] { other.Restore(wider); }));
  EXPECT_EQ(Changed(unbroken.scope(), other.scope()), Names{});
}

TEST(Trainer, EachStepDropsOtherElements) {
  const Classifier net(Sgd(0));
  Trainer trainer = net.Train(0);
  const double first = trainer.Step(Classifier::Batch(0)).loss;
  EXPECT_NE(trainer.Step(Classifier::Batch(0)).loss, first);
}

TEST(Trainer, UndoesAStepThatIsNotFinite) {
  Net net;
  const Variable w = net.builder.Parameter("w", {1}, {.initializer = ConstantInit(1)});
  const Variable product = w * net.builder.Data("x", {1});
  const Variable loss = layers::Sqrt(product);
  Momentum(0.25f).Minimize(loss);
  Trainer trainer(net.main, net.startup, loss);
  const StepResult first = trainer.Step({{"x", Vector({4})}}, {product});
  EXPECT_EQ(first.loss, 2);
  EXPECT_EQ(Elements(first.fetched.at(0)), Floats{4});

  const Checkpoint before = trainer.Snapshot();
  const auto step = [&](float x) { return [&, x] { trainer.Step({{"x", Vector({x})}}); }; };
  EXPECT_TRUE(Throws(ErrorKind::kValue, "sqrt (op 1)", step(-1)));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "sqrt_grad", step(0)));  // The loss itself is finite.
  EXPECT_TRUE(Throws(ErrorKind::kValue, "the input \"x\"", step(NAN)));
  EXPECT_EQ(trainer.steps(), 1);
  EXPECT_EQ(Changed(before.variables, trainer.scope()), Names{});
  EXPECT_FLOAT_EQ(static_cast<float>(trainer.Step({{"x", Vector({3})}}).loss), 1.5f);
}

TEST(Trainer, RefusesAProgramThatUpdatesNoWeight) {
  Net net;
  // Batch norm writes its running statistics all the same.
  const Variable loss = layers::Mean(nn::BatchNorm(net.builder.Data("x", {-1, 2})));
  const auto make = [&] { const Trainer trainer(net.main, net.startup, loss); };
  EXPECT_TRUE(Throws(ErrorKind::kValue, "updates no weight", make));
  Freeze(net.main, "*");
  Sgd(1).Minimize(loss);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "updates no weight", make));
  EXPECT_EQ(Unfreeze(net.main, "*.b_0"), Names{"batch_norm_0.b_0"});
  Sgd(1).Minimize(loss);
  EXPECT_NO_THROW(make());
}

TEST(Freeze, HoldsWeightsAndStatistics) {
  Classifier net(Sgd(0.1f, {.weight_decay = 0.1f}), "[bc]*_0.*");
  EXPECT_EQ(Changed(net.Train(0).scope(), net.Train(2).scope()),
            (Names{"fc_0.b_0", "fc_0.w_0", "step_counter_0"}));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "\"conv\"", [&] { Freeze(net.main, "conv"); }));
}

}  // namespace
}  // namespace skiff
