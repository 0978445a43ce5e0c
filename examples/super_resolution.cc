// Super-resolution by sub-pixel convolution (Shi et al., 2016). The network works at the low
// resolution, and pixel_shuffle turns its last four channels into the detail that a picture
// enlarged by `repeat` lacks.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/example.h"
#include "support/fashion_mnist.h"
#include "support/sheet.h"

namespace example {
namespace {

using namespace skiff;  // NOLINT(google-build-using-namespace)

constexpr int kLarge = FashionMnist::kSide;
constexpr int kSmall = kLarge / 2;
constexpr int kBatch = 32;
constexpr int kSteps = 2000;

Variable Enlarge(const Variable& small) {
  Variable x = layers::Relu(nn::Conv2d(small, 32, 5, {.padding = 2}));
  x = layers::Relu(nn::Conv2d(x, 32, 3, {.padding = 1}));
  x = nn::Conv2d(x, 4, 3, {.initializer = ConstantInit(0), .padding = 1});
  const Variable nearest = layers::Repeat(layers::Repeat(small, {2}, 2), {2}, 3);
  return nearest + layers::PixelShuffle(x, 2);
}

// The rival: bicubic interpolation along one axis, as a matrix. It is Keys's cubic with a = -0.75,
// as in OpenCV and PyTorch.
LoDTensor BicubicMatrix() {
  const auto cubic = [](float d) {
    return d < 1 ? (1.25f * d - 2.25f) * d * d + 1 : -0.75f * (((d - 5) * d + 8) * d - 4);
  };
  std::vector<float> matrix(size_t{kLarge} * kSmall);
  for (int i = 0; i < kLarge; ++i) {
    const float at = (static_cast<float>(i) - 0.5f) / 2;
    const int first = static_cast<int>(std::floor(at)) - 1;
    for (int j = first; j < first + 4; ++j) {
      matrix[i * kSmall + std::clamp(j, 0, kSmall - 1)] +=
          cubic(std::abs(at - static_cast<float>(j)));
    }
  }
  return LoDTensor::From({kLarge, kSmall}, matrix);
}

// The peak signal-to-noise ratio of each picture, in decibels, averaged.
Variable Psnr(const Variable& images, const Variable& truth) {
  const Variable errors = layers::SquaredError(layers::Clip(images, 0, 1), truth);
  return layers::Mean(layers::Log(layers::ReduceMean(errors, {1, 2, 3}))) *
         (-10 / std::numbers::ln10_v<float>);
}

}  // namespace

bool Run(const std::filesystem::path& picture) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable truth = net.Data("images", {-1, 1, kLarge, kLarge});
  const Variable small =
      layers::Pool2d(truth, {.pooling_type = "avg", .ksize = {2, 2}, .strides = {2, 2}});
  const Variable learned = Enlarge(small);
  const Variable matrix = net.Data("bicubic", {kLarge, kSmall});
  const Variable bicubic =
      layers::MatMul(layers::MatMul(matrix, small), matrix, {.transpose_y = true});
  const ModelOptions test{
      .fetches = {small, bicubic, learned, truth, Psnr(bicubic, truth), Psnr(learned, truth)}};

  const Variable loss = layers::Mean(layers::SquaredError(learned, truth));
  Adam(CosineDecay(3e-3f, kSteps)).Minimize(loss);
  const FashionMnist training("train");
  Trainer trainer(main, startup, loss);
  Train(trainer, kSteps,
        [&] { return Feeds{{"images", training.Images(trainer.steps() * kBatch, kBatch)}}; });

  const FashionMnist unseen("t10k");
  const std::vector<LoDTensor> results =
      Evaluate(Model(main, trainer.scope(), test), 100, [&](int64_t i) {
        return Feeds{{"images", unseen.Images(i * 100, 100)}, {"bicubic", BicubicMatrix()}};
      });

  constexpr int kShown = 8;
  Sheet sheet(4, kShown, 4 * kLarge);
  for (int tile = 0; tile < 4 * kShown; ++tile)
    sheet.Draw(tile, results[tile / kShown], tile % kShown);
  sheet.Save(picture);

  const float by_bicubic = results[4].data<float>()[0];
  const float by_network = results[5].data<float>()[0];
  fmt::print("PSNR on unseen pictures: {:.2f} dB for bicubic, {:.2f} dB for the network.\n",
             by_bicubic, by_network);
  fmt::print("The rows of {} are the input, bicubic, the network, and the truth.\n",
             picture.string());
  return by_network > by_bicubic;
}

}  // namespace example
