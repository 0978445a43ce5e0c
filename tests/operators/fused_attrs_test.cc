// The attributes with which Paddle's optimiser fuses operators, and those that are refused.

#include <functional>

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

Attrs WithOneDnn(Attrs attrs) {
  attrs.push_back({"use_mkldnn", true});
  return attrs;
}

// A filter of one 2 doubles each pixel.
void ExpectDoubledThen(const std::string& type, const Attrs& attrs,
                       const std::function<double(double)>& tail) {
  const bool is_3d = type.starts_with("conv3d");
  const Dims dims = is_3d ? Dims{1, 1, 1, 1, 4} : Dims{1, 1, 1, 4};
  const LoDTensor x = Tensor(dims, {-2, -0.25, 0.25, 4});
  const LoDTensor y = Tabulate(kF32, dims, [&](const Dims& i) { return tail(2 * At(x, i)); });
  ExpectOutput({type,
                {{"Input", x}, {"Filter", Tensor(Dims(dims.size(), 1), {2})}},
                attrs,
                {{"Output", y}}});
}

TEST(FusedAttrs, EachConvolutionAppliesItsActivation) {
  const auto relu = [](double z) { return std::max(z, 0.0); };
  for (const char* type : {"conv2d", "depthwise_conv2d", "conv2d_transpose", "conv3d"})
    ExpectDoubledThen(type, WithOneDnn({{"fuse_activation", "relu"}}), relu);
  ExpectDoubledThen("conv2d", {{"fuse_relu", true}}, relu);
  ExpectDoubledThen("depthwise_conv2d", {{"fuse_relu_before_depthwise_conv", true}}, relu);
  ExpectDoubledThen("conv2d", {{"fuse_brelu", true}, {"fuse_brelu_threshold", 3.0f}},
                    [](double z) { return std::clamp(z, 0.0, 3.0); });
}

TEST(FusedAttrs, ActivationsTakeAlphaAndBeta) {
  const auto expect = [](const char* name, float alpha, float beta,
                         const std::function<double(double)>& formula) {
    SCOPED_TRACE(name);
    ExpectDoubledThen(
        "conv2d",
        WithOneDnn({{"fuse_activation", name}, {"fuse_alpha", alpha}, {"fuse_beta", beta}}),
        formula);
  };
  for (const char* name : {"relu", "leaky_relu"})
    expect(name, 0.25f, 0, [](double z) { return z < 0 ? z / 4 : z; });
  expect("relu6", 2, 0, [](double z) { return std::clamp(z, 0.0, 2.0); });
  expect("relu6", 0, 6, [](double z) { return std::clamp(z, 0.0, 6.0); });
  expect("clip", -1, 2, [](double z) { return std::clamp(z, -1.0, 2.0); });
  expect("swish", 2, 0, [](double z) { return z / (1 + std::exp(-2 * z)); });
  expect("hard_sigmoid", 0.25f, 0.5f, [](double z) { return std::clamp(z / 4 + 0.5, 0.0, 1.0); });
  expect("hard_swish", 0, 0, [](double z) { return z * std::clamp(z + 3, 0.0, 6.0) / 6; });
  expect("gelu_erf", 0, 0, [](double z) { return z * std::erfc(-z / std::numbers::sqrt2) / 2; });
  expect("tanh", 0, 0, [](double z) { return std::tanh(z); });
  ExpectRefused("conv2d", {{"Input", Row({1})}, {"Filter", Row({1})}}, {{"fuse_activation", "odd"}},
                "fuse_activation is \"odd\"", ErrorKind::kUnsupported);
}

// The values are those of Paddle 1.8.5.
TEST(FusedAttrs, ResidualDataIsAddedOnlyIfAsked) {
  const Inputs inputs = {{"Input", Row({-3, 0.5})},
                         {"Filter", Row({1})},
                         {"Bias", Vector({1})},
                         {"ResidualData", Row({-30, 5})}};
  const auto expect = [&](const Attrs& attrs, const Doubles& y) {
    ExpectOutput({"conv2d", inputs, WithOneDnn(attrs), {{"Output", Row(y)}}});
  };
  expect({}, {-2, 1.5});
  expect({{"fuse_residual_connection", true}}, {-32, 6.5});
  expect({{"fuse_residual_connection", true}, {"fuse_activation", "relu"}}, {0, 6.5});
  ExpectRefused("conv2d", {inputs[0], inputs[1]}, {{"fuse_residual_connection", true}},
                "ResidualData is missing");
}

TEST(FusedAttrs, WithoutOneDnnPaddlePassesOverThem) {
  ExpectDoubledThen("conv2d", {{"use_mkldnn", false}, {"fuse_activation", "relu"}},
                    [](double z) { return z; });
}

TEST(FusedAttrs, BatchNormAppliesItsRelu) {
  const Inputs inputs = {{"X", Tensor({2, 1}, {-1, 5})},
                         {"Scale", Vector({1})},
                         {"Bias", Vector({0})},
                         {"Mean", Vector({1})},
                         {"Variance", Vector({4})}};
  const auto attrs = [](bool is_test) {
    return WithOneDnn({{"fuse_with_relu", true}, {"epsilon", 0.0f}, {"is_test", is_test}});
  };
  ExpectOutput({"batch_norm", inputs, attrs(true), {{"Y", Tensor({2, 1}, {0, 2})}}});
  EXPECT_TRUE(CheckOutput({"batch_norm",
                           inputs,
                           attrs(false),
                           {{"Y", Tensor({2, 1}, {0, 1})}, {"MeanOut", Vector({1.1})}}}));
}

TEST(FusedAttrs, HeadsOfAProductStandSideBySide) {
  constexpr int64_t kHeads = 2;
  constexpr int64_t kDepth = 3;
  const auto transposed = [](const LoDTensor& t) {
    const Dims& d = t.dims();
    return Tabulate(kF32, {d[0], d[2], d[1]},
                    [&](const Dims& i) { return At(t, {i[0], i[2], i[1]}); });
  };
  const LoDTensor x = RandomTensor(kF32, {2, 2, kHeads * kDepth});
  for (const bool by_rows : {true, false}) {
    const LoDTensor y = RandomTensor(kF32, {2, by_rows ? kHeads * kDepth : kDepth, 4}, 1);
    const int64_t width = by_rows ? 4 : 4 / kHeads;
    const LoDTensor out = Tabulate(kF32, {2, 2, kHeads * width}, [&](const Dims& i) {
      const int64_t head = i[2] / width;
      double sum = 0;
      for (int64_t k = 0; k < kDepth; ++k) {
        sum += At(x, {i[0], i[1], head * kDepth + k}) *
               At(y, by_rows ? Dims{i[0], head * kDepth + k, i[2] % width} : Dims{i[0], k, i[2]});
      }
      return sum / 2;
    });
    const Attrs attrs = {{"head_number", 2}, {"alpha", 0.5f}};
    ExpectOut("matmul", {{"X", x}, {"Y", y}}, attrs, out);
    ExpectOut("matmul", {{"X", transposed(x)}, {"Y", transposed(y)}},
              {attrs[0], attrs[1], {"transpose_X", true}, {"transpose_Y", true}}, out);
  }
}

TEST(FusedAttrs, AProductReshapesAndTransposes) {
  // X becomes [[1, 3], [2, 4]], and the product [[7, 10, 13], [10, 14, 18]].
  for (const char* type : {"matmul", "matmul_v2"}) {
    ExpectOut(type, {{"X", Counting({4})}, {"Y", Tensor({2, 3}, {1, 1, 1, 2, 3, 4})}},
              {{"fused_reshape_X", Ints{2, 2}},
               {"fused_transpose_X", Ints{1, 0}},
               {"fused_transpose_Out", Ints{1, 0}},
               {"fused_reshape_Out", Ints{-1}}},
              Vector({7, 10, 10, 14, 13, 18}));
  }
}

TEST(FusedAttrs, WhatIsNotImplementedIsRefusedUnlessItIsNeutral) {
  const Inputs pair = {{"X", Tensor({1, 1}, {2})}, {"Y", Tensor({1, 1}, {3})}};
  ExpectOut("elementwise_add", pair,
            {{"Scale_x", 1.0f},
             {"mkldnn_data_type", ""},
             {"fuse_activation", ""},
             {"Out0_threshold", 2.5f},
             {"out_max", 2.5f},
             {"w_0_quant_scale", Floats{0.5f}},
             {"quantization_type", "qat_with_weight"}},
            Tensor({1, 1}, {5}));
  const auto expect_refused = [&](const char* type, const AttrDesc& attr, std::string_view text) {
    ExpectRefused(type, pair, {attr}, text, ErrorKind::kUnsupported);
  };
  expect_refused("elementwise_add", {"Scale_x", 2.0f}, "Scale_x is 2, and only 1 is supported");
  expect_refused("elementwise_add", {"fuse_activation", "relu"}, "fuse_activation is \"relu\"");
  expect_refused("matmul", {"mkldnn_data_type", "int8"}, "mkldnn_data_type");
  expect_refused("mul", {"scale_y", Floats{1, 4}}, "scale_y is [1, 4]");
  ExpectRefused("conv2d_grad",
                {{"Input", Row({1})}, {"Filter", Row({1})}, {"Output@GRAD", Row({1})}},
                {{"fuse_activation", "relu"}}, "fuse_activation", ErrorKind::kUnsupported);
}

}  // namespace
}  // namespace skiff::op_test
