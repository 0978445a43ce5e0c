// Random draws: exactly where chance plays no part, and otherwise by their mean and variance.

#include "skiff/executor.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

constexpr int64_t kSampleSize = 4000;

LoDTensor Copies(double value) { return Vector(Doubles(kSampleSize, value)); }

Doubles SampleOf(const std::string& type, const Inputs& inputs, const Attrs& attrs = {}) {
  Program main, startup;
  Builder builder(main, startup);
  OpDesc op{.type = type, .attrs = attrs};
  Feeds feeds;
  for (const auto& [slot, tensor] : inputs) {
    op.inputs.push_back({slot, {builder.Data(slot, tensor.dims(), {.dtype = tensor.dtype()})}});
    feeds[slot] = tensor;
  }
  const std::string out = builder.Append(op)[0];
  return Elements(Executor(CPUPlace{}).Run(main, feeds, {out})[0]);
}

// The bounds are six standard errors, for a kurtosis of up to 15.
void ExpectMoments(const Doubles& sample, double mean, double variance) {
  const auto size = static_cast<double>(sample.size());
  double squares = 0;
  for (const double x : sample) squares += (x - mean) * (x - mean);
  EXPECT_NEAR(std::reduce(sample.begin(), sample.end()) / size, mean,
              6 * std::sqrt(variance / size));
  EXPECT_NEAR(squares / size, variance, 6 * variance * std::sqrt(14 / size));
}

TEST(Draws, Bernoulli) {
  EXPECT_TRUE(CheckOutput({"bernoulli", {{"X", Vector({0, 1})}}, {}, {{"Out", Vector({0, 1})}}}));
  ExpectOut("bernoulli", {{"X", Vector({-1, 2})}}, {}, Vector({0, 1}));
  ExpectMoments(SampleOf("bernoulli", {{"X", Copies(0.2)}}), 0.2, 0.16);
}

TEST(Exponential, HasTheMeanOneOverLambda) {
  ExpectMoments(SampleOf("exponential", {{"X", Copies(0)}}, {{"lambda", 2.0f}}), 0.5, 0.25);
  EXPECT_TRUE(CheckOutput(
      {"exponential", {{"X", Vector({5})}}, {{"lambda", 1e9f}}, {{"Out", Vector({0})}}}));
}

TEST(Draws, RandIntLeavesHighOut) {
  ExpectOut("randint", {{"ShapeTensor", Vector({2}, kI32)}}, {{"low", -3}, {"high", -2}},
            Vector({-3, -3}, kI64));
  ExpectMoments(SampleOf("randint", {}, {{"shape", Dims{kSampleSize}}, {"low", -2}, {"high", 3}}),
                0, 2);
  ExpectRefused("randint", {}, {{"high", 0}}, "not below high");
}

TEST(Draws, RandPermHasEachNumberOnce) {
  ExpectOut("randperm", {}, {{"n", 1}}, Vector({0}, kI64));
  Doubles order = SampleOf("randperm", {}, {{"n", 50}});
  EXPECT_FALSE(std::ranges::is_sorted(order));
  std::ranges::sort(order);
  for (int i = 0; i < 50; ++i) EXPECT_EQ(order[i], i);
}

TEST(Draws, RandomReluScalesNegatives) {
  const Inputs x = {{"X", Vector({-4, 2})}};
  ExpectOutput({"rrelu",
                x,
                {{"lower", 0.25f}, {"upper", 0.75f}, {"is_test", true}},
                {{"Out", Vector({-2, 2})}, {"Noise", Vector({0.5, 1})}}});
  ExpectOut("rrelu", x, {{"lower", 0.25f}, {"upper", 0.25f}}, Vector({-1, 2}));
  ExpectMoments(SampleOf("rrelu", {{"X", Copies(-12)}}, {{"lower", 0.0f}, {"upper", 0.5f}}), -3, 3);
}

TEST(Draws, GumbelSoftmaxChoosesByTheSoftmax) {
  ExpectOut("gumbel_softmax", {{"X", Tensor({1, 2}, {0, 1000})}}, {}, Tensor({1, 2}, {0, 1}));
  const LoDTensor logits =
      Tabulate(kF32, {2, kSampleSize}, [](const Dims& i) { return i[0] == 0 ? 0 : std::log(4); });
  Doubles chosen = SampleOf("gumbel_softmax", {{"X", logits}}, {{"hard", true}, {"axis", 0}});
  chosen.resize(kSampleSize);
  ExpectMoments(chosen, 0.2, 0.16);
}

TEST(Draws, ClassCenterSampleKeepsEveryLabel) {
  const Inputs label = {{"Label", Vector({7, 2, 7}, kI32)}};
  ExpectOutput({"class_center_sample",
                label,
                {{"num_classes", 9}, {"num_samples", 1}},
                {{"RemappedLabel", Vector({1, 0, 1}, kI32)},
                 {"SampledLocalClassCenter", Vector({2, 7}, kI32)}}});
  ExpectOutput({"class_center_sample",
                {{"Label", Vector({2, 1}, kI64)}},
                {{"num_classes", 3}, {"num_samples", 3}},
                {{"SampledLocalClassCenter", Vector({1, 2, 0}, kI64)}}});
  ExpectRefused("class_center_sample", label, {{"num_classes", 5}, {"num_samples", 1}}, "outside");
}

TEST(Draws, GammaHasItsShapeAsMeanAndVariance) {
  ExpectOutput({"standard_gamma", {{"x", Vector({0, -1})}}, {}, {{"out", Vector({0, kNaN})}}});
  for (const double shape : {0.5, 7.0})
    ExpectMoments(SampleOf("standard_gamma", {{"x", Copies(shape)}}), shape, shape);
}

TEST(Draws, PoissonHasItsMeanAsVariance) {
  ExpectOut("poisson", {{"X", Vector({0, kInfinity})}}, {}, Vector({0, kNaN}));
  for (const double mean : {0.7, 20.0, 5000.0})
    ExpectMoments(SampleOf("poisson", {{"X", Copies(mean)}}), mean, mean);
}

TEST(Draws, BinomialCountsSuccesses) {
  ExpectOutput({"binomial",
                {{"count", Vector({40, 40})}, {"prob", Vector({0, 1})}},
                {},
                {{"out", Vector({0, 40}, kI64)}}});
  for (const double n : {5.0, 1000.0}) {
    ExpectMoments(SampleOf("binomial", {{"count", Copies(n)}, {"prob", Copies(0.25)}}), n / 4,
                  n * 3 / 16);
  }
}

TEST(Draws, MultinomialNeverDrawsAWeightOfZero) {
  const Inputs x = {{"X", Tensor({2, 3}, {0, 2, 0, 0, 0, 1})}};
  ExpectOut("multinomial", x, {{"num_samples", 2}, {"replacement", true}},
            Tensor({2, 2}, {1, 1, 2, 2}, kI64));
  const Inputs weights = {{"X", Vector({3, 0, 1})}};
  ExpectMoments(
      SampleOf("multinomial", weights, {{"num_samples", kSampleSize}, {"replacement", true}}), 0.5,
      0.75);
  const Doubles pair = SampleOf("multinomial", weights, {{"num_samples", 2}});
  EXPECT_EQ(std::abs(pair[0] - pair[1]), 2);
  ExpectRefused("multinomial", x, {{"num_samples", 2}}, "too few positive");
}

}  // namespace
}  // namespace skiff::op_test
