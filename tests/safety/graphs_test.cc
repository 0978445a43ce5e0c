// Random valid networks, with all passes and tuned kernels against the reference.

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/op_test/damage.h"

namespace skiff {
namespace {

class RandomNetwork {
 public:
  // With no `input`, the seed picks its shape too.
  explicit RandomNetwork(uint32_t seed, const std::optional<Dims>& input = {}) : random_(seed) {
    const Dims dims = input ? *input
                            : Dims{Pick({1, 1, 2, 3}), Pick({1, 3, 8, 17}), Pick({1, 4, 7, 12}),
                                   Pick({2, 7, 9, 16})};
    feeds["x"] = op_test::RandomTensor(DType::kFloat32, dims, seed);
    images_.push_back(net_.Data("x", dims));
    while (images_.size() < 14) {
      // Mostly a chain, which is what the passes merge.
      const Variable x = random_() % 4 > 0 ? images_.back() : Any();
      try {
        const Variable y = Layer(x);
        if (Numel(DimsOf(y)) < 20'000) images_.push_back(y);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the shapes do not fit
      }
    }
    fetches = {images_.back(), Any()};
    if (seed % 3 != 0) return;
    const Variable loss = layers::Mean(layers::Sin(images_.back()));
    for (const auto& [parameter, gradient] : AppendBackward(loss)) fetches.push_back(gradient);
  }

  Program program;
  Scope weights;
  Feeds feeds;
  std::vector<std::string> fetches;

 private:
  static Dims DimsOf(const Variable& x) { return ToDims(x.meta().value_or(TensorMeta{}).shape); }
  int Pick(std::initializer_list<int> values) { return values.begin()[random_() % values.size()]; }
  Variable Any() { return images_[random_() % images_.size()]; }

  Variable Weight(const Dims& dims, double low, double high) {
    const std::string name = net_.NewName("weight");
    weights.Set(name, op_test::RandomTensor(DType::kFloat32, dims, random_(), low, high));
    return net_.Parameter(name, dims);
  }

  Variable Filter(const Dims& dims) {
    const double bound =
        std::sqrt(3.0 * static_cast<double>(dims[0]) / static_cast<double>(Numel(dims)));
    return Weight(dims, -bound, bound);
  }

  Variable Layer(const Variable& x) {
    using namespace layers;  // NOLINT(google-build-using-namespace)
    const Dims dims = DimsOf(x);
    const int channels = static_cast<int>(dims[1]);
    const int outputs = Pick({1, 5, 16, 19, 24, channels});
    const int size = Pick({1, 1, 2, 3, 3, 3, 5});
    const int pad = Pick({size / 2, size / 2, 0});
    const ConvOptions window = {{Pick({1, 1, 1, 2}), Pick({1, 1, 1, 2})}, {pad, pad}};
    const auto per_channel = [&] { return Weight({channels}, 0.5, 1.5); };
    switch (random_() % 20) {
      case 0:
      case 1:
      case 2: return Conv2d(x, Filter({outputs, channels, size, size}), window);
      case 3:
      case 4:
        return Conv2d(x, Filter({channels, 1, size, size}),
                      {window.strides, {pad, pad}, {1, 1}, channels});
      case 5: return Conv2dTranspose(x, Filter({channels, outputs, size, size}), window);
      case 6:
        return BatchNorm(
            x, {per_channel(), per_channel(), per_channel(), per_channel(), /*is_test=*/true});
      case 7: return (random_() % 2 == 0 ? Add : Multiply)(x, per_channel(), 1);
      case 8: return Scale(x, -0.7f, 0.2f);
      case 9: return (random_() % 2 == 0 ? Relu : Relu6)(x);
      case 10: return std::array{HardSwish, Swish, Sigmoid, Tanh}[random_() % 4](x);
      case 11: return x + Any();
      case 12: return Any() * Tanh(x);
      case 13:
        return Pool2d(
            x, {random_() % 2 == 0 ? "max" : "avg", {size, size}, window.strides, {pad, pad}});
      case 14: return Concat({x, Any()}, Pick({1, 1, 0, 3}));
      case 15: return random_() % 2 == 0 ? ResizeNearest(x, 2) : PixelShuffle(x, 2);
      case 16: return Transpose(x, random_() % 2 == 0 ? Ints{0, 2, 3, 1} : Ints{0, 3, 1, 2});
      case 17: return MatMul(x, Filter({outputs, dims[3]}), {.transpose_y = true});
      case 18: return Softmax(x, Pick({1, 3}));
      default: {
        const Variable mean = Pool2d(x, {.pooling_type = "avg", .global_pooling = true});
        const Variable gated = x * HardSigmoid(Conv2d(mean, Filter({channels, channels, 1, 1})));
        return size == 1 ? Conv2d(gated, Filter({outputs, channels, 1, 1})) : x + gated;
      }
    }
  }

  std::mt19937 random_;
  Program startup_;
  Builder net_{program, startup_};
  std::vector<Variable> images_;
};

double Largest(const LoDTensor& tensor) {
  double largest = 0;
  for (const float value : tensor.data<float>())
    largest = std::max<double>(largest, std::abs(value));
  return largest;
}

TEST(RandomNetworks, GiveTheReferencesResults) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const RandomNetwork net(seed);
    const auto run = [&](const Options& options) {
      return Model(net.program, net.weights, {.fetches = net.fetches, .execution = options})
          .Run(net.feeds);
    };
    const std::vector<LoDTensor> expected = run(Options::Reference());
    for (const Options& options : {Options{}, Options{.threads = 1, .check_memory = true}}) {
      const std::vector<LoDTensor> got = run(options);
      for (size_t i = 0; i < got.size(); ++i) {
        // As for Paddle's results on real models, relative to the scale of the tensor.
        const op_test::Tolerance tolerance{1e-4, 1e-4 * std::max(0.1, Largest(expected[i]))};
        ASSERT_TRUE(op_test::Near(got[i], expected[i], tolerance))
            << "seed " << seed << ", " << net.fetches[i];
      }
    }
  }
}

// A pixel has not reached the elements where the reference gives the same with it as without it.
// Those must be as accurate as if it were not there.
TEST(RandomNetworks, KeepAnOutlierWhereTheReferenceDoes) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kOutliers = {1e4f, -1e6f, 1e9f, -1e30f, kInfinity, -kInfinity, NAN};
  int64_t compared = 0;
  for (uint32_t seed = 0; seed < 280; ++seed) {
    // Half of the inputs have enough channels for Winograd.
    const RandomNetwork net(seed,
                            seed % 2 == 0 ? std::optional(Dims{2, 17, 10, 13}) : std::nullopt);
    const auto run = [&](const Options& options, const LoDTensor& x) {
      return Model(net.program, net.weights, {.fetches = net.fetches, .execution = options})
          .Run({{"x", x}});
    };
    LoDTensor x = net.feeds.at("x").Clone();
    const std::vector<LoDTensor> clean = run(Options::Reference(), x);
    x.data<float>()[size_t{seed} * 7919 % x.data<float>().size()] =
        kOutliers[seed % kOutliers.size()];
    const std::vector<LoDTensor> expected = run(Options::Reference(), x);
    const std::vector<LoDTensor> got = run({}, x);
    for (size_t i = 0; i < got.size(); ++i) {
      const double tolerance = 1e-4 * std::max(0.1, Largest(clean[i]));
      for (size_t k = 0; const float value : expected[i].data<float>()) {
        const float tuned = got[i].data<float>()[k];
        if (value == clean[i].data<float>()[k++]) {
          ASSERT_NEAR(tuned, value, tolerance + 1e-4 * std::abs(value))
              << "seed " << seed << ", " << net.fetches[i];
          ++compared;
        } else if (std::isnan(kOutliers[seed % kOutliers.size()])) {
          ASSERT_EQ(std::isnan(tuned), std::isnan(value))
              << "seed " << seed << ", " << net.fetches[i];
        }
      }
    }
  }
  EXPECT_GT(compared, 100'000);
}

TEST(RandomNetworks, SurviveDamage) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomNetwork net(seed);
    for (const std::string& name : net.weights.Names()) net.feeds[name] = net.weights.Get(name);
    EXPECT_TRUE(op_test::SurvivesDamage({net.program, net.feeds, net.fetches}, 6, BuiltinOps()));
  }
}

}  // namespace
}  // namespace skiff
