// A spatial transformer (Jaderberg et al., 2015). Pictures of clothes are turned, shrunk and
// shifted at random. A small network in front of the classifier learns to undo that, from the
// labels alone.

#include <cmath>

#include "support/example.h"
#include "support/fashion_mnist.h"
#include "support/sheet.h"

namespace example {
namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)

constexpr int kSide = 36;
constexpr int kBatch = 64;
constexpr int kSteps = 4000;

// `theta`, [N, 2, 3], takes a point of the result to the point of `images` that it shows.
Variable Warp(const Variable& images, const Variable& theta) {
  return layers::GridSampler(images, layers::AffineGrid(theta, {0, 1, kSide, kSide}));
}

Feeds DistortedBatch(const FashionMnist& data, int64_t first, int64_t count, Random& random) {
  std::vector<float> thetas;
  for (int64_t i = 0; i < count; ++i) {
    const float angle = random.Between(-1.2f, 1.2f);
    const float zoom = random.Between(1.2f, 1.8f);
    const float cos = zoom * std::cos(angle);
    const float sin = zoom * std::sin(angle);
    thetas.insert(thetas.end(), {cos, -sin, random.Between(-0.5f, 0.5f),  //
                                 sin, cos, random.Between(-0.5f, 0.5f)});
  }
  return {{"images", data.Images(first, count)},
          {"labels", data.Labels(first, count)},
          {"distortion", LoDTensor::From({count, 2, 3}, thetas)}};
}

Variable Features(Variable x, const std::string& name) {
  x = layers::Relu(nn::Conv2d(x, 16, 5, {.name = name + "_conv_0", .stride = 2}));
  x = layers::Relu(nn::Conv2d(x, 32, 3, {.name = name + "_conv_1"}));
  x = layers::Pool2d(x, {.ksize = {2, 2}, .strides = {2, 2}});
  return layers::Relu(nn::Fc(x, 64, {.name = name + "_fc"}));
}

// It starts as the identity, and learns the difference.
Variable Straighten(const Variable& images) {
  const Variable one = layers::FillConstant(images.builder(), {1}, 1);
  const Variable zero = one * 0;
  const Variable identity = layers::Concat({one, zero, zero, zero, one, zero});
  const Variable change = nn::Fc(Features(images, "locator"), 6, {.initializer = ConstantInit(0)});
  return Warp(images, layers::Reshape(identity + change * 0.3f, {-1, 2, 3}));
}

struct Outcome {
  double accuracy;
  LoDTensor distorted, classified;
};

Outcome TrainAndTest(bool with_transformer) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable distorted =
      Warp(net.Data("images", {-1, 1, 28, 28}), net.Data("distortion", {-1, 2, 3}));
  const Variable labels = net.Data("labels", {-1, 1}, {.dtype = DType::kInt64});
  const Variable classified = with_transformer ? Straighten(distorted) : distorted;
  const Variable logits = nn::Fc(Features(classified, "classifier"), 10);
  const Variable accuracy = layers::Accuracy(logits, labels);
  const Variable loss = layers::Mean(layers::SoftmaxCrossEntropy(logits, labels));
  Adam(LinearWarmup(CosineDecay(2e-3f, kSteps), 200)).Minimize(loss);

  fmt::print("Training {} the transformer\n", with_transformer ? "with" : "without");
  const FashionMnist training("train");
  Trainer trainer(main, startup, loss);
  Random random(1);
  Train(trainer, kSteps,
        [&] { return DistortedBatch(training, trainer.steps() * kBatch, kBatch, random); });

  const FashionMnist unseen("t10k");
  const Model model(main, trainer.scope(), {.fetches = {accuracy, distorted, classified}});
  const std::vector<LoDTensor> results =
      Evaluate(model, 100, [&](int64_t i) { return DistortedBatch(unseen, i * 100, 100, random); });
  return {results[0].data<float>()[0], results[1], results[2]};
}

}  // namespace

bool Run(const std::filesystem::path& picture) {
  const Outcome plain = TrainAndTest(false);
  const Outcome transformed = TrainAndTest(true);

  constexpr int kShown = 8;
  Sheet sheet(2, kShown, 3 * kSide);
  for (int i = 0; i < kShown; ++i) {
    sheet.Draw(i, transformed.distorted, i);
    sheet.Draw(kShown + i, transformed.classified, i);
  }
  sheet.Save(picture);

  fmt::print("Accuracy on unseen pictures: {:.1f}% without the transformer, {:.1f}% with it.\n",
             100 * plain.accuracy, 100 * transformed.accuracy);
  fmt::print("{} shows distorted pictures, and below them what the transformer makes of them.\n",
             picture.string());
  return transformed.accuracy > plain.accuracy;
}

}  // namespace example
