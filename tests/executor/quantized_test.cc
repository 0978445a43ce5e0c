// The passes on models that were exported in int8, float16 or bfloat16.

#include <cmath>

#include "tests/executor/passes_test.h"

namespace skiff {
namespace {

class QuantizedTest : public PassesTest {
 protected:
  Variable Constant(const Dims& dims, DType dtype, const std::function<double(const Dims&)>& at) {
    const std::string name = net.NewName("constant");
    weights.Set(name, op_test::Tabulate(dtype, dims, at));
    return net.Parameter(name, dims, {.dtype = dtype});
  }

  Variable Scales(int64_t count) {
    return Constant({count}, DType::kFloat32,
                    [](const Dims& i) { return 0.5 + 0.1 * static_cast<double>(i[0]); });
  }

  Variable Levels(const Dims& dims, DType dtype) {
    const LoDTensor random = RandomTensor(DType::kFloat64, dims, ++seed, -127, 127);
    return Constant(dims, dtype, [&](const Dims& i) { return std::round(op_test::At(random, i)); });
  }

  Variable Linear(const char* type, const Variable& x, const Variable& scale, int axis = -1) {
    return net.Append({type, {{"X", {x}}, {"Scale", {scale}}}, {}, {{"quant_axis", axis}}})[0];
  }

  Variable RoundTrip(const Variable& x) {
    const Variable scale = Scales(1);
    return Linear("dequantize_linear", Linear("quantize_linear", x, scale), scale);
  }
};

TEST_F(QuantizedTest, LayersThatShareAnInputEachBecomeOneOperator) {
  const Variable x = RoundTrip(Input({2, 6, 5, 4}));
  const auto layer = [&] {
    const Variable levels = Levels({7, 6, 1, 1}, DType::kInt8);
    return FixedNorm(Conv2d(x, Linear("dequantize_linear", levels, Scales(7), 0)), 7);
  };
  const Variable first = layer();
  EXPECT_EQ(Optimized({Relu(layer() + first)}),
            "transpose2 quantized_conv quantized_conv transpose2");
}

TEST_F(QuantizedTest, TheOlderFormScalesAfterTheProduct) {
  const Variable scale = Scales(1);
  const Variable x = net.Append({"fake_quantize_range_abs_max",
                                 {{"X", {Input({3, 9})}}, {"InScale", {scale}}},
                                 {},
                                 {{"is_test", true}}})[0];
  const Variable product = MatMul(x, Levels({9, 5}, DType::kFloat32));
  const Variable y = net.Append({"fake_channel_wise_dequantize_max_abs",
                                 {{"X", {product}}, {"Scales", {Scales(5), scale}}},
                                 {},
                                 {{"quant_bits", Dims{8, 8}}}})[0];
  EXPECT_EQ(Optimized({y}), "quantized_linear");
}

TEST_F(QuantizedTest, AWeightThatIsNotQuantizedKeepsItsFloats) {
  EXPECT_EQ(Optimized({MatMul(RoundTrip(Input({3, 9})), Weight({9, 5}))}),
            "round_to_levels matmul_v2");
}

TEST_F(QuantizedTest, HalvesAreFusedAsFloats) {
  for (const DType half : {DType::kFloat16, DType::kBFloat16}) {
    // Small whole numbers, which no rounding between the operators changes.
    const auto whole = [&](const Dims& dims) {
      return Constant(dims, half,
                      [](const Dims& i) { return static_cast<double>((i[0] + i.back()) % 3 - 1); });
    };
    const auto cast = [&](const Variable& x, DType dtype) {
      return Apply("cast", x, {{"out_dtype", static_cast<int>(dtype)}});
    };
    const Variable x = cast(Apply("floor", Input({2, 4})), half);
    const Variable y = Relu(MatMul(x, whole({4, 3})) + whole({3}));
    EXPECT_EQ(Optimized({y}), "floor cast cast linear cast");
  }
}

TEST_F(QuantizedTest, AComparisonSeesRoundedHalves) {
  feeds["x"] = LoDTensor::From<float>({2}, {1, 2}).Cast(DType::kFloat16);
  const Variable x = net.Data("x", {2}, {.dtype = DType::kFloat16});
  const Variable tenth = Constant({1}, DType::kFloat16, [](const Dims& /*i*/) { return 0.1; });
  const Variable equal = net.Append({"equal", {{"X", {x * 0.1f}}, {"Y", {tenth}}}})[0];
  const LoDTensor result = Model(main, weights, {.fetches = {equal}}).Run(feeds)[0];
  EXPECT_TRUE(result.data<bool>()[0]);
  EXPECT_FALSE(result.data<bool>()[1]);
}

}  // namespace
}  // namespace skiff
