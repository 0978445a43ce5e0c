// A whole training run, against PyTorch's.

#include "skiff/op_test.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

using op_test::RandomTensor;

// Of PyTorch 2.16 in float64, on the same network, weights and batches.
constexpr std::array kLosses = {2.270239, 2.310816, 2.390499, 2.313362, 2.204040,
                                2.226144, 2.298455, 2.249818, 2.144190, 2.148214,
                                2.205516, 2.179560, 2.104414, 2.074794, 2.096777,
                                2.069225, 2.019089, 1.961082, 1.927791, 1.897324};

std::vector<double> Train(const Options& options) {
  Program main;
  Program startup;
  Builder net(main, startup);
  Variable x = nn::Conv2d(net.Data("x", {-1, 1, 12, 12}), 16, 3, {.padding = 1});
  x = layers::Pool2d(layers::Relu(x), {.ksize = {2, 2}, .strides = {2, 2}});
  x = nn::BatchNorm(nn::Conv2d(x, 16, 3, {.bias = false, .padding = 1}));
  x = layers::Pool2d(layers::Relu(x), {.pooling_type = "avg", .ksize = {2, 2}, .strides = {2, 2}});
  const Variable label = net.Data("label", {-1, 1}, {.dtype = DType::kInt64});
  const Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(nn::Fc(x, 10), label));

  Scope weights;
  for (uint32_t seed = 0; const ParameterGradient& pair : Momentum(0.05f).Minimize(loss)) {
    const Dims& dims = main.global_block().FindVar(pair.parameter.name())->dims;
    weights.Set(pair.parameter, RandomTensor(DType::kFloat32, dims, seed++, -0.25, 0.25));
  }
  Trainer trainer(main, startup, loss, {.weights = weights, .execution = options});
  std::vector<double> losses;
  while (losses.size() < kLosses.size()) {
    const uint32_t batch = losses.size() % 4;
    const auto label_of = [&](const Dims& i) { return (i[0] + batch) % 10; };
    losses.push_back(trainer
                         .Step({{"x", RandomTensor(DType::kFloat32, {8, 1, 12, 12}, 100 + batch)},
                                {"label", op_test::Tabulate(DType::kInt64, {8, 1}, label_of)}})
                         .loss);
  }
  return losses;
}

void ExpectPyTorchsLosses(const std::vector<double>& losses) {
  for (size_t i = 0; i < kLosses.size(); ++i) EXPECT_NEAR(losses[i], kLosses[i], 1e-4) << i;
}

TEST(Cnn, FollowsPyTorchOnAnyNumberOfThreads) {
  ExpectPyTorchsLosses(Train(Options::Reference()));
  op_test::ForEachInstructionSet([](const std::string& name) {
    SCOPED_TRACE(name);
    const std::vector<double> losses = Train({.threads = 1});
    ExpectPyTorchsLosses(losses);
    EXPECT_EQ(Train({.threads = 0}), losses);
  });
}

}  // namespace
}  // namespace skiff
