// The quantisers, and the fused operators that compute on their levels.

#include "operators/fused/family.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// A fake quantiser passes the cotangent of Out straight through to X, and gives its scale none.
void ExpectQuantized(const std::string& type, const Inputs& inputs, const Attrs& attrs,
                     const LoDTensor& out) {
  OpCase test{type, inputs, attrs, {{"Out", out}}};
  test.surrogate_gradient = true;
  test.cotangent = RandomTensor(kF32, out.dims());
  test.gradients = {{"X", *test.cotangent}};
  if (inputs.size() > 1) test.gradients.push_back({"InScale", Zeros({1})});
  ExpectOutput(test);
}

// As in Paddle, an operator that gives or takes levels has no gradient.
void ExpectWithoutGradient(const OpCase& test) {
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGradRefused(test));
}

TEST(Quantize, LinearRoundsAndClamps) {
  for (const DType dtype : {kF32, kF64}) {
    // With a scale of 7 and 4 bits, a level is 1.
    const Inputs in = {{"X", Vector({0.5, 1.5, -2.5, 2.6, 9, -9, kNaN}, dtype)},
                       {"Scale", Vector({7}, dtype)}};
    const auto expect = [&](int round_type, const Doubles& levels) {
      EXPECT_TRUE(CheckOutput({"quantize_linear",
                               in,
                               {{"qmax", 7}, {"quant_axis", -1}, {"round_type", round_type}},
                               {{"Y", Vector(levels, dtype)}}}));
    };
    expect(0, {0, 2, -2, 3, 7, -8, kNaN});
    expect(1, {1, 2, -3, 3, 7, -7, kNaN});
    EXPECT_TRUE(CheckOutput({"dequantize_linear",
                             {{"X", Tensor({2, 2}, {1, -128, 127, 0}, DType::kInt8)},
                              {"Scale", Vector({127, 254}, dtype)}},
                             {{"quant_axis", 1}},
                             {{"Y", Tensor({2, 2}, {1, -256, 127, 0}, dtype)}}}));
  }
  const Inputs rows = {{"X", Tensor({2, 2}, {1, -3, 2, 0})}, {"Scale", Vector({7, 14})}};
  EXPECT_TRUE(CheckOutput(
      {"quantize_linear", rows, {{"bit_length", 4}}, {{"Y", Tensor({2, 2}, {1, -3, 1, 0})}}}));
  for (const char* type : {"quantize_linear", "dequantize_linear"}) {
    EXPECT_TRUE(CheckOutput({type, rows, {{"only_observer", true}}, {{"Y", rows[0].tensor}}}));
    ExpectRefused(type, rows, {{"quant_axis", -1}}, "Scale");
    ExpectRefused(type, rows, {{"qmax", 0}}, "qmax");
    ExpectRefused(type, rows, {{"qmax", 448}}, "float8", ErrorKind::kUnsupported);
  }
}

TEST(Quantize, TrainingUpdatesTheStatistics) {
  // The sum becomes 0.9 × 10 + 5 and the count 0.9 × 10 / 9 + 1, so the scale is 7.
  const LoDTensor x = Vector({1.2, -5});
  const Inputs state = {{"X", x}, {"InAccum", Vector({10})}, {"InState", Vector({10.0 / 9})}};
  const auto expect = [&](const char* type, const char* scale, Attrs attrs, SlotValue result) {
    OpCase test{type,
                state,
                std::move(attrs),
                {std::move(result),
                 {"OutScale", Vector({7})},
                 {"OutAccum", Vector({14})},
                 {"OutState", Vector({2})}}};
    test.inputs.push_back({scale, Vector({100})});
    test.attrs.insert(test.attrs.end(), {{"bit_length", 4}, {"is_test", false}});
    EXPECT_TRUE(CheckOutput(test));
  };
  expect("quantize_linear", "Scale", {{"quant_axis", -1}}, {"Y", Vector({1, -5})});
  expect("fake_quantize_moving_average_abs_max", "InScale", {}, {"Out", Vector({1, -5})});
  expect("moving_average_abs_max_scale", "InScale", {}, {"Out", x});

  const Inputs ranged = {{"X", x}, {"InScale", Vector({127})}};
  ExpectWithoutGradient(
      {"fake_quantize_range_abs_max",
       ranged,
       {{"window_size", 1}},
       {{"Out", Vector({30, -127})}, {"OutScale", Vector({5})}, {"OutScales", Vector({5})}}});
  ExpectWithoutGradient(
      {"fake_quantize_range_abs_max", ranged, {{"is_test", true}}, {{"Out", Vector({1, -5})}}});
  ExpectRefused("fake_quantize_range_abs_max", ranged, {}, "window_size", ErrorKind::kUnsupported);
  ExpectWithoutGradient({"fake_quantize_moving_average_abs_max",
                         ranged,
                         {{"is_test", true}},
                         {{"Out", Vector({1, -5})}}});
  ExpectRefused("fake_quantize_moving_average_abs_max", ranged, {}, "InAccum");
}

TEST(Quantize, ScalesComeFromTheLargestMagnitude) {
  const LoDTensor w = Tensor({2, 3}, {0.4, -2.6, 7, 1.2, -14, 0});
  ExpectWithoutGradient(
      {"fake_quantize_abs_max",
       {{"X", w}},
       {{"bit_length", 4}},
       {{"Out", Tensor({2, 3}, {0, -1, 4, 1, -7, 0})}, {"OutScale", Vector({14})}}});
  ExpectWithoutGradient(
      {"fake_channel_wise_quantize_abs_max",
       {{"X", w}},
       {{"bit_length", 4}, {"quant_axis", 1}},
       {{"Out", Tensor({2, 3}, {2, -1, 7, 7, -7, 0})}, {"OutScale", Vector({1.2, 14, 7})}}});
  ExpectQuantized("fake_channel_wise_quantize_dequantize_abs_max", {{"X", w}}, {{"bit_length", 4}},
                  Tensor({2, 3}, {0, -3, 7, 2, -14, 0}));
  ExpectQuantized("fake_quantize_dequantize_abs_max", {{"X", Vector({0.4, -2.6, 7})}},
                  {{"bit_length", 4}}, Vector({0, -3, 7}));
}

TEST(Quantize, FakeQuantizersRoundToTheirLevels) {
  const LoDTensor x = Tensor({2, 3}, {0.5, -2.5, 7, 1.2, -14, 0});
  const Inputs scaled = {{"X", x}, {"InScale", Vector({1})}};
  const std::string by_scale = "fake_quantize_dequantize_moving_average_abs_max";
  ExpectQuantized(by_scale, scaled, {{"bit_length", 2}, {"is_test", true}},
                  Tensor({2, 3}, {1, -1, 1, 1, -1, 0}));
  ExpectQuantized(by_scale, scaled, {{"bit_length", 2}, {"is_test", true}, {"round_type", 0}},
                  Tensor({2, 3}, {0, -2, 1, 1, -2, 0}));
  ExpectOut("moving_average_abs_max_scale", {{"X", x}}, {}, x);
}

TEST(Quantize, Dequantizers) {
  const LoDTensor x = Tensor({2, 2}, {1, -2, 3, 4});
  const LoDTensor doubled = Tensor({2, 2}, {2, -4, 6, 8});
  ExpectOut("fake_dequantize_max_abs", {{"X", x}, {"Scale", Vector({30})}}, {{"max_range", 15.0f}},
            doubled);
  for (const DType dtype : {DType::kInt8, DType::kInt16}) {
    ExpectWithoutGradient({"dequantize_abs_max",
                           {{"X", x.Cast(dtype)}, {"Scale", Vector({30})}},
                           {{"max_range", 15.0f}},
                           {{"Out", doubled}}});
  }
  const std::string by_channel = "fake_channel_wise_dequantize_max_abs";
  ExpectOut(by_channel, {{"X", x}, {"Scales", Vector({127, 254})}}, {},
            Tensor({2, 2}, {1, -2, 6, 8}));
  const Inputs both = {{"X", x}, {"Scales", Vector({127, 254})}, {"Scales", Vector({21})}};
  ExpectOut(by_channel, both, {{"quant_bits", Ints{8, 4}}}, Tensor({2, 2}, {3, -12, 9, 24}));
  ExpectRefused(by_channel, both, {}, "quant_bits");
}

// With a scale of 127 / 64, the level of x is 64 x, and every step below is exact.
constexpr float kExactScale = 127.0f / 64;

double LevelOf(double x) { return std::clamp(std::nearbyint(64 * x), -128.0, 127.0); }

// Levels from -128 to 127, with a step of its own for each slice along `axis`.
LoDTensor QuantizedWeight(const Dims& dims, size_t axis) {
  const LoDTensor random = RandomTensor(kF64, dims, 1, -2.2, 2.2);
  return Tabulate(kF32, dims, [&](const Dims& i) {
    return LevelOf(At(random, i)) * static_cast<double>(i[axis] % 3 - 1) / 128;
  });
}

TEST(Quantize, RoundToLevels) {
  const LoDTensor x = Vector({0.5 / 64, 0x1.fffffep-8, -1.5 / 64, 2.5 / 64, -3, kInfinity, kNaN});
  const auto expect = [&](int round_type, const Doubles& out) {
    const Attrs attrs = {{"scale", kExactScale}, {"step", 2.0f}, {"round_type", round_type}};
    EXPECT_TRUE(CheckOutput({.type = "round_to_levels",
                             .inputs = {{"X", x}},
                             .attrs = attrs,
                             .outputs = {{"Out", Vector(out)}},
                             .tolerance = kExact,
                             .method = "tuned"},
                            ops::LoweredOps()));
  };
  expect(0, {0, 0, -4, 4, -256, 254, kNaN});
  expect(1, {2, 0, -4, 6, -254, 254, kNaN});
}

TEST(Quantize, ConvolutionOfLevels) {
  struct Layer {
    int64_t inputs, outputs, side, stride, pad;
  };
  for (const auto& layer : {Layer{3, 5, 3, 2, 1}, Layer{20, 35, 1, 1, 0}, Layer{8, 9, 2, 1, 2}}) {
    LoDTensor x = RandomTensor(kF32, {2, 4, 5, layer.inputs}, 0, -2.5, 2.5);
    if (layer.inputs == 8) x.data<float>()[50] = NAN;
    const LoDTensor filter =
        QuantizedWeight({layer.outputs, layer.inputs, layer.side, layer.side}, 0);
    const LoDTensor bias = RandomTensor(kF32, {layer.outputs});
    const auto extent = [&](int64_t in) {
      return (in + 2 * layer.pad - layer.side) / layer.stride + 1;
    };
    const LoDTensor out =
        Tabulate(kF32, {2, extent(4), extent(5), layer.outputs}, [&](const Dims& i) {
          double sum = At(bias, {i[3]});
          for (int64_t k = 0; k < layer.inputs * layer.side * layer.side; ++k) {
            const Dims w = {i[3], k / layer.side / layer.side, k / layer.side % layer.side,
                            k % layer.side};
            const int64_t row = i[1] * layer.stride - layer.pad + w[2];
            const int64_t column = i[2] * layer.stride - layer.pad + w[3];
            if (row >= 0 && row < 4 && column >= 0 && column < 5)
              sum += At(filter, w) * LevelOf(At(x, {i[0], row, column, w[1]})) / 64;
          }
          return sum;
        });
    EXPECT_TRUE(CheckOutput({.type = "quantized_conv",
                             .inputs = {{"Input", x}, {"Filter", filter}, {"Bias", bias}},
                             .attrs = {{"data_format", "NHWC"},
                                       {"strides", Dims(2, layer.stride)},
                                       {"paddings", Dims(2, layer.pad)},
                                       {"input_scale", kExactScale},
                                       {"input_step", 1.0f / 64}},
                             .outputs = {{"Out", out}},
                             .method = "int8"},
                            ops::LoweredOps()));
  }
}

// A pair of such products of bytes would saturate an int16.
TEST(Quantize, ProductOfExtremeLevelsIsExact) {
  constexpr int64_t kDepth = 70;
  const LoDTensor x = Tabulate(kF32, {2, kDepth}, [](const Dims& i) { return i[0] == 0 ? 9 : -9; });
  const LoDTensor y =
      Tabulate(kF32, {kDepth, 2}, [](const Dims& i) { return i[1] == 0 ? 127 : -127; });
  const double high = 127 * 127 * kDepth;
  const double low = 128 * 127 * kDepth;
  EXPECT_TRUE(CheckOutput({.type = "quantized_linear",
                           .inputs = {{"X", x}, {"Y", y}},
                           .attrs = {{"input_scale", kExactScale}},
                           .outputs = {{"Out", Tensor({2, 2}, {high, -high, -low, low})}},
                           .tolerance = kExact,
                           .method = "int8"},
                          ops::LoweredOps()));
}

TEST(Quantize, FusedOperatorsHaveNoGradient) {
  const LoDTensor one = Row({1});
  const LoDTensor matrix = Counting({1, 1});
  for (const OpCase& test :
       {OpCase{"round_to_levels", {{"X", one}}, {}, {{"Out", one}}},
        OpCase{"quantized_conv", {{"Input", one}, {"Filter", one}}, {}, {{"Out", one}}},
        OpCase{"quantized_linear", {{"X", matrix}, {"Y", matrix}}, {}, {{"Out", matrix}}}}) {
    EXPECT_TRUE(CheckGradRefused(test, ops::LoweredOps()));
  }
}

TEST(Quantize, ProductOfWeightsThatAreNoLevelsStaysInFloats) {
  EXPECT_TRUE(CheckOutput({"quantized_linear",
                           {{"X", Tensor({1, 2}, {1, 0.5})}, {"Y", Tensor({2, 1}, {1, 0.001})}},
                           {{"input_scale", kExactScale}},
                           {{"Out", Tensor({1, 1}, {64.032})}}},
                          ops::LoweredOps()));
}

}  // namespace
}  // namespace skiff::op_test
