// What `Precision::kFloat16` converts, and what it leaves alone.

#include "tests/executor/on_device.h"
#include "tests/support.h"

namespace skiff {
namespace {

constexpr Options kFloat16{.precision = Precision::kFloat16};

class InFloat16 : public testing::Test, protected Net {
 protected:
  Variable Times(const Variable& left, float weight = 0.5f) {
    const Variable right = net.Parameter(net.NewName("w"), {1, 1});
    weights.Set(right, LoDTensor::From<float>({1, 1}, {weight}));
    return layers::MatMul(left, right);
  }

  // The operators that compute in float16.
  Names Converted(const Variable& result) const {
    const Program optimized = Optimized(main, weights, {op_test::TestPlace(), {result}, kFloat16});
    const BlockDesc& block = optimized.global_block();
    Names types;
    for (const OpDesc& op : block.ops) {
      if (op.type == "cast" || op.type == "fetch") continue;
      if (block.FindVar(op.outputs[0].vars[0])->dtype == DType::kFloat16) types.push_back(op.type);
    }
    return types;
  }

  Scope weights;
  Variable column = layers::Reshape(x, {-1, 1});
};

TEST_F(InFloat16, ConvertsProductsAndWhatLiesBetweenThem) {
  const Variable first = Times(column);
  const Variable last = Times(first * first);
  EXPECT_EQ(Converted(last * last), (Names{"matmul_v2", "elementwise_mul", "matmul_v2"}));
}

TEST_F(InFloat16, LeavesWhatCouldOverflow) {
  const Variable first = Times(column);
  EXPECT_EQ(Converted(Times(layers::Sqrt(first * first))), (Names{"matmul_v2", "matmul_v2"}));
  EXPECT_EQ(Converted(Times(column, 1e5f)), Names{});
}

TEST_F(InFloat16, AddsAResidualInFloat32UnlessItLiesBetweenProducts) {
  const Variable first = Times(column);
  EXPECT_EQ(Converted(Times(layers::Relu(Times(first) + first))),
            (Names{"matmul_v2", "linear", "matmul_v2"}));

  const Variable offsets = net.Data("offsets", {-1, 1});
  const Model model(main, weights, {op_test::TestPlace(), {first + offsets}, kFloat16});
  const LoDTensor got = model.Run({{"x", LoDTensor::From<float>({2}, {0.5, 2})},
                                   {"offsets", LoDTensor::From<float>({2, 1}, {1500, 1e5})}})[0];
  EXPECT_TRUE(Near(got, LoDTensor::From<float>({2, 1}, {1500.25, 100001}), op_test::kExact));
}

// 2049 lies between two numbers of float16, and is rounded to the even one.
TEST_F(InFloat16, RoundsOperandsAndGivesFloat32) {
  const Variable y = Times(column);
  const Model model(main, weights, {op_test::TestPlace(), {y}, kFloat16});
  const LoDTensor got = model.Run({{"x", LoDTensor::From<float>({2}, {2049, 3})}})[0];
  EXPECT_TRUE(Near(got, LoDTensor::From<float>({2, 1}, {1024, 1.5}), op_test::kExact));
}

TEST_F(InFloat16, IsForInferenceOnAGpu) {
  const Variable y = layers::Mean(Times(column));
  const Place gpu = op_test::TestPlace();
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "needs a GPU",
                     [&] { Model(main, weights, {CPUPlace{}, {y}, kFloat16}); }));
  const Variable gradient = Gradients({y}, {x})[0];
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "computes gradients",
                     [&] { Model(main, weights, {gpu, {gradient}, kFloat16}); }));
  Sgd(0.1f).Minimize(y);
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "changes its weights", [&] {
    Trainer(main, startup, y, {gpu, weights, kFloat16}).Step({{"x", RandomTensor(kF32, {2})}});
  }));
}

// In float16 itself, the sum would stop growing at 2048.
TEST_P(OnDevice, SumsFloat16ProductsInFloat32) {
  constexpr int64_t kTerms = 8192;
  const Variable image = layers::Reshape(x, {1, kTerms / 4, 2, 2});
  const Variable product = layers::MatMul(layers::Reshape(x, {1, -1}), layers::Reshape(x, {-1, 1}));
  const Feeds feeds = {{"x", LoDTensor::From({kTerms}, Floats(kTerms, 1))}};
  for (const LoDTensor& sum :
       Executor(place, kFloat16).Run(main, feeds, {product, layers::Conv2d(image, image)}))
    EXPECT_EQ(Elements(sum), Floats{kTerms});
}

}  // namespace
}  // namespace skiff
