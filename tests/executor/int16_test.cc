// `Precision::kInt16` against sums in double, and the bound of docs/precision.md.

#include <cmath>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

using op_test::ForEachInstructionSet;
using op_test::kExact;
using op_test::Near;

constexpr Options kInt16{.precision = Precision::kInt16};
constexpr float kInfinity = std::numeric_limits<float>::infinity();

LoDTensor Random(const Dims& dims, uint32_t seed) {
  return op_test::RandomTensor(DType::kFloat32, dims, seed, -1, 1);
}

LoDTensor Filled(const Dims& dims, float value) {
  LoDTensor tensor(DType::kFloat32, dims);
  std::ranges::fill(tensor.data<float>(), value);
  return tensor;
}

// A program of the input "x".
struct Network {
  Variable Weight(const LoDTensor& tensor) {
    const Variable weight = net.Parameter(net.NewName("weight"), tensor.dims());
    weights.Set(weight, tensor);
    return weight;
  }

  LoDTensor Run(const LoDTensor& input, const Options& options) const {
    return Model(main, weights, {CPUPlace{}, {y}, options}).Run({{"x", input}})[0];
  }

  bool UsesInt16() const {
    const Program optimized = Optimized(main, weights, {CPUPlace{}, {y}, kInt16});
    for (const OpDesc& op : optimized.global_block().ops) {
      for (const AttrDesc& attr : op.attrs) {
        const auto* text = std::get_if<std::string>(&attr.value);
        if (text != nullptr && text->starts_with("int16_")) return true;
      }
    }
    return false;
  }

  Program main, startup;
  Builder net{main, startup};
  Scope weights;
  std::string y;
};

struct Product : Network {
  explicit Product(const LoDTensor& w) {
    y = layers::MatMul(net.Data("x", {-1, w.dims()[0]}), Weight(w));
  }
};

// Every CPU takes int16 for a matrix with so many columns at that depth.
int64_t ManyColumns(int64_t depth) { return (256 << 10) / depth + 1; }

// Results that are not finite must be those of the exact sum.
void ExpectWithinBound(const LoDTensor& x, const LoDTensor& w) {
  const int64_t depth = w.dims()[0];
  const int64_t columns = w.dims()[1];
  const float* left = x.data<float>().data();
  const float* right = w.data<float>().data();
  std::vector<std::pair<double, double>> expected;  // and the bound
  for (int64_t i = 0; i < x.dims()[0] * columns; ++i) {
    double sum = 0;
    double row_energy = 0;
    double column_energy = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const double a = left[i / columns * depth + k];
      const double b = right[k * columns + i % columns];
      sum += a * b;
      row_energy += a * a;
      column_energy += b * b;
    }
    const auto terms = static_cast<double>(std::min<int64_t>(depth, 512));
    expected.emplace_back(sum, std::sqrt(terms * row_energy * column_energy) / 32'000);
  }
  const Product product(w);
  ForEachInstructionSet([&](const std::string& name) {
    ASSERT_TRUE(product.UsesInt16()) << name;
    const Floats got = Elements(product.Run(x, kInt16));
    for (size_t i = 0; i < got.size(); ++i) {
      const auto [sum, bound] = expected[i];
      const bool is_right = std::isfinite(sum)
                                ? std::abs(got[i] - sum) <= bound
                                : got[i] == sum || (std::isnan(sum) && std::isnan(got[i]));
      ASSERT_TRUE(is_right) << name << ": " << got[i] << " at " << i << ", expected " << sum;
    }
  });
}

TEST(Int16, StaysWithinItsBoundAtAnyDepth) {
  for (const int64_t depth : {1, 2, 31, 33, 512, 513, 1537, 100'001})
    ExpectWithinBound(Random({3, depth}, 1), Random({depth, ManyColumns(depth)}, 2));
}

TEST(Int16, TakesAnyNumberOfRows) {
  const LoDTensor w = Random({600, ManyColumns(600)}, 2);
  for (const int64_t rows : {0, 1, 7, 61}) ExpectWithinBound(Random({rows, 600}, 1), w);
}

TEST(Int16, ScalesEachRowByItself) {
  constexpr int64_t kDepth = 520;
  const Floats scales = {0, 1e-30f, 1e-15f, 1, 1e15f, 1e30f, -0.0f};
  LoDTensor x = Random({std::ssize(scales), kDepth}, 1);
  for (size_t i = 0; float& value : x.data<float>()) value *= scales[i++ / kDepth];
  ExpectWithinBound(x, Random({kDepth, ManyColumns(kDepth)}, 2));
}

TEST(Int16, KeepsOutliersAndZeroColumns) {
  constexpr int64_t kDepth = 512;
  const int64_t columns = ManyColumns(kDepth);
  LoDTensor x = Random({2, kDepth}, 1);
  LoDTensor w = Random({kDepth, columns}, 2);
  x.data<float>()[5] = -1e9f;
  w.data<float>()[5 * columns] = 1e9f;
  w.data<float>()[6 * columns + 1] = -1e9f;
  for (int64_t k = 0; k < kDepth; ++k) w.data<float>()[k * columns + 2] = 0;
  ExpectWithinBound(x, w);
}

// A row that is parallel to a column has the largest sum that the two norms allow. Among these
// depths, some round every element up.
TEST(Int16, CannotBeMadeToOverflow) {
  for (const int64_t depth : {1, 2, 4, 5, 505, 506, 507, 508, 509, 510, 511, 512, 70'000}) {
    for (const float sign : {1.0f, -1.0f})
      ExpectWithinBound(Filled({1, depth}, 3 * sign), Filled({depth, ManyColumns(depth)}, 0.7f));
  }
}

TEST(Int16, PassesOnInfinitiesAndNaNsWithinTheirRows) {
  constexpr int64_t kDepth = 700;
  LoDTensor x = Random({6, kDepth}, 1);
  const std::span<float> values = x.data<float>();
  values[3] = kInfinity;
  values[kDepth + 699] = -kInfinity;
  values[2 * kDepth + 400] = std::nanf("");
  values[4 * kDepth + 1] = values[4 * kDepth + 600] = kInfinity;
  LoDTensor w = Random({kDepth, ManyColumns(kDepth)}, 2);
  for (float& value : w.data<float>()) value += std::copysign(0.01f, value);
  w.data<float>()[3 * ManyColumns(kDepth)] = 0;
  ExpectWithinBound(x, w);
}

TEST(Int16, LeavesWeightsWithoutAScaleAndTinyLayersInFloat32) {
  for (const float odd : {kInfinity, std::nanf(""), 1e35f}) {
    LoDTensor w = Random({512, 513}, 2);
    w.data<float>()[1000] = odd;
    EXPECT_FALSE(Product(w).UsesInt16());
  }
  EXPECT_FALSE(Product(Random({3, 2}, 2)).UsesInt16());
}

// One layer of each method, with a bias, a residual and an activation.
void ForEachConvolution(const std::function<void(const Network&, const LoDTensor&)>& function) {
  const auto check = [&](const Dims& filter, const auto& convolve) {
    Network network;
    const Variable x = network.net.Data("x", {-1, 64, 9, 13});
    const Variable product = convolve(x, network.Weight(Random(filter, 2)));
    const Variable biased = layers::Add(product, network.Weight(Random({64}, 3)), 1);
    network.y = layers::Swish(layers::Add(biased, layers::ReduceMean(x, {2, 3}, true)));
    ForEachInstructionSet([&](const std::string& name) {
      SCOPED_TRACE(name + " " + testing::PrintToString(filter));
      EXPECT_TRUE(network.UsesInt16() || name != "AVX2");
      function(network, Random({3, 64, 9, 13}, 1));
    });
  };
  const auto conv = [](const layers::ConvOptions& options) {
    return [=](const Variable& x, const Variable& w) { return layers::Conv2d(x, w, options); };
  };
  check({64, 64, 1, 1}, conv({}));
  check({64, 64, 3, 3}, conv({.strides = {2, 2}, .paddings = {1, 1}}));
  check({64, 32, 1, 3}, conv({.groups = 2}));
  check({64, 64, 3, 3}, conv({.paddings = {1, 1}}));
  check({64, 64, 5, 5}, conv({.paddings = {2, 2}}));
  for (const int64_t side : {2, 3}) {
    check({64, 64, side, side}, [](const Variable& x, const Variable& w) {
      return layers::Conv2dTranspose(x, w, {.strides = {2, 2}});
    });
  }
}

// Bfloat16 has an error of 2.3e-3 by this measure.
void ExpectSmallRelativeError(const Network& network, const LoDTensor& x) {
  const Floats expected = Elements(network.Run(x, {}));
  const Floats got = Elements(network.Run(x, kInt16));
  double error = 0;
  double energy = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    error += std::pow(got[i] - expected[i], 2);
    energy += std::pow(expected[i], 2);
  }
  EXPECT_LT(std::sqrt(error / energy), 5e-4);
}

TEST(Int16, ConvolvesWithASmallRelativeError) { ForEachConvolution(ExpectSmallRelativeError); }

TEST(Int16, AttendsInFloat32OnlyForAHeadThatIsNotFinite) {
  using namespace layers;  // NOLINT(google-build-using-namespace)
  Network network;
  const Variable input = network.net.Data("x", {1, 2, 100, 64});
  const Variable scores = Scale(MatMul(input, input, {.transpose_y = true}), 0.125f);
  network.y = Transpose(MatMul(Softmax(scores), input), {0, 2, 1, 3});
  EXPECT_TRUE(network.UsesInt16());
  const LoDTensor x = Random({1, 2, 100, 64}, 1);
  LoDTensor spoiled = Random(x.dims(), 1);
  spoiled.data<float>()[7] = std::nanf("");
  ForEachInstructionSet([&](const std::string& name) {
    ExpectSmallRelativeError(network, x);
    const Floats clean = Elements(network.Run(x, kInt16));
    const Floats got = Elements(network.Run(spoiled, kInt16));
    for (size_t i = 0; i < got.size(); ++i)
      ASSERT_TRUE(i / 64 % 2 == 0 ? std::isnan(got[i]) : got[i] == clean[i]) << name << " " << i;
  });
}

TEST(Int16, DependsOnNeitherTheThreadsNorTheRestOfTheBatch) {
  ForEachConvolution([](const Network& network, const LoDTensor& x) {
    const LoDTensor together = network.Run(x, {.threads = 1, .precision = Precision::kInt16});
    EXPECT_TRUE(
        Near(network.Run(x, {.threads = 3, .precision = Precision::kInt16}), together, kExact));

    Floats last = Elements(x);
    last.erase(last.begin(), last.end() - x.numel() / 3);
    const Floats alone = Elements(network.Run(LoDTensor::From({1, 64, 9, 13}, last), kInt16));
    EXPECT_TRUE(std::ranges::equal(alone, together.data<float>().last(alone.size())));
  });
}

TEST(Int16, IsForInferenceOnTheCpu) {
  Network network;
  const Variable x = network.net.Data("x", {-1, 2});
  const Variable y = layers::Mean(layers::MatMul(x, network.Weight(Random({2, 2}, 1))));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "int16 needs the CPU", [&] {
    Model(network.main, network.weights, {op_test::TestPlace(), {y}, kInt16});
  }));
  network.y = Gradients({y}, {x})[0];
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "int16 is for inference, but the program computes",
                     [&] { network.Run(Random({1, 2}, 2), kInt16); }));
  Sgd(0.1f).Minimize(y);
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "changes its weights", [&] {
    Trainer(network.main, network.startup, y, {CPUPlace{}, network.weights, kInt16})
        .Step({{"x", Random({1, 2}, 2)}});
  }));
}

}  // namespace
}  // namespace skiff
