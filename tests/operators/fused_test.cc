// The operators that only the passes make. Their recipes and their tuned methods are each held to
// formulas. executor/passes_test.cc checks when they are made.

#include "framework/schema.h"
#include "operators/fused/family.h"
#include "operators/fused/fused_lines.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

using Curve = std::function<double(double)>;

struct ActivationCase {
  Attrs attrs;
  Curve formula;
};

std::vector<ActivationCase> EachActivation() {
  const auto logistic = [](double z) { return 1 / (1 + std::exp(-z)); };
  const auto with = [](const char* form) {
    return Attrs{{"fuse_activation", form}, {"slope", 0.5f}, {"offset", 0.25f},
                 {"low", -0.125f},          {"high", 0.75f}, {"shift", 2.0f}};
  };
  return {
      {{}, [](double x) { return x; }},
      {{{"fuse_activation", "relu"}}, [](double x) { return std::max(x, 0.0); }},
      {with("clamp"), [](double x) { return std::clamp(x / 2 + 0.25, -0.125, 0.75); }},
      {with("x * clamp"), [](double x) { return x * std::clamp(x / 2 + 0.25, -0.125, 0.75) + 2; }},
      {with("sigmoid"), [=](double x) { return logistic(x / 2 + 0.25); }},
      {with("x * sigmoid"), [=](double x) { return x * logistic(x / 2 + 0.25); }},
      {with("leaky_relu"), [](double x) { return x < 0 ? x / 2 : x; }},
      {with("gelu"), [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {with("approximate gelu"), [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) /
                2;
       }}};
}

// An extent of 1 broadcasts.
double BroadcastAt(const LoDTensor& tensor, Dims index) {
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] %= tensor.dims()[axis];
  return At(tensor, index);
}

LoDTensor Combined(const LoDTensor& x, const LoDTensor& y,
                   const std::function<double(double, double)>& formula) {
  Dims dims = x.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = std::max(dims[axis], y.dims()[axis]);
  return Tabulate(kF64, dims,
                  [&](const Dims& i) { return formula(BroadcastAt(x, i), BroadcastAt(y, i)); });
}

LoDTensor Activated(const LoDTensor& x, const Curve& formula) {
  return Tabulate(kF64, x.dims(), [&](const Dims& i) { return formula(At(x, i)); });
}

// A channels-last convolution with a bias, and without padding.
LoDTensor Convolved(const LoDTensor& x, const LoDTensor& filter, const LoDTensor& bias) {
  const Dims& in = x.dims();
  const Dims& f = filter.dims();
  const int64_t group_outputs = f[0] / (in[3] / f[1]);
  return Tabulate(kF64, {in[0], in[1] - f[2] + 1, in[2] - f[3] + 1, f[0]}, [&](const Dims& i) {
    double sum = At(bias, {i[3]});
    for (int64_t k = 0; k < f[1] * f[2] * f[3]; ++k) {
      const Dims w = {i[3], k / (f[2] * f[3]), k / f[3] % f[2], k % f[3]};
      sum += At(filter, w) *
             At(x, {i[0], i[1] + w[2], i[2] + w[3], i[3] / group_outputs * f[1] + w[1]});
    }
    return sum;
  });
}

// y is [depth, columns].
LoDTensor WithBias(const LoDTensor& x, const LoDTensor& y, const LoDTensor& bias) {
  Dims dims = x.dims();
  dims.back() = y.dims()[1];
  return Tabulate(kF64, dims, [&](Dims i) {
    const int64_t column = i.back();
    double sum = At(bias, {column});
    for (i.back() = 0; i.back() < y.dims()[0]; ++i.back())
      sum += At(x, i) * At(y, {i.back(), column});
    return sum;
  });
}

Attrs Joined(Attrs attrs, const Attrs& more) {
  attrs.insert(attrs.end(), more.begin(), more.end());
  return attrs;
}

// With no `method`, the recipe must be what runs.
void ExpectFused(const std::string& type, const std::string& method, const Inputs& inputs,
                 const Attrs& attrs, const LoDTensor& out,
                 const OpRegistry& ops = ops::LoweredOps()) {
  const OpCase test{.type = type,
                    .inputs = inputs,
                    .attrs = attrs,
                    .outputs = {{"Out", out.Cast(inputs[0].tensor.dtype())}},
                    .method = method};
  EXPECT_TRUE(CheckOutput(test, ops));
  EXPECT_TRUE(CheckGrad(test, ops));
}

TEST(FusedConv, AppliesEachActivationAfterItsBiasAndResidual) {
  const LoDTensor x = RandomTensor(kF32, {2, 4, 3, 4}, 1);
  const LoDTensor filter = RandomTensor(kF32, {5, 4, 2, 1}, 2);
  const LoDTensor bias = RandomTensor(kF32, {5}, 3);
  const LoDTensor residual = RandomTensor(kF32, {2, 3, 3, 5}, 4);
  const LoDTensor sum = Combined(Convolved(x, filter, bias), residual, std::plus());
  for (const auto& [attrs, formula] : EachActivation()) {
    ExpectFused("fused_conv", "gemm",
                {{"Input", x}, {"Filter", filter}, {"Bias", bias}, {"ResidualData", residual}},
                Joined(attrs, {{"data_format", "NHWC"}}), Activated(sum, formula));
  }
}

TEST(FusedConv, BroadcastsItsResidualOrItsProduct) {
  const LoDTensor filter = RandomTensor(kF32, {3, 1, 1, 1}, 2);
  const LoDTensor bias = RandomTensor(kF32, {3}, 3);
  const LoDTensor large = RandomTensor(kF32, {2, 3, 4, 3}, 1);
  const LoDTensor small = RandomTensor(kF32, {2, 1, 1, 3}, 4);
  const auto [relu, formula] = EachActivation()[1];
  for (const auto& [x, residual] : {std::pair(large, small), std::pair(small, large)}) {
    ExpectFused("fused_conv", "depthwise",
                {{"Input", x}, {"Filter", filter}, {"Bias", bias}, {"ResidualData", residual}},
                Joined(relu, {{"data_format", "NHWC"}, {"groups", 3}}),
                Activated(Combined(Convolved(x, filter, bias), residual, std::plus()), formula));
  }
}

TEST(FusedConv, SpreadsATransposedFilterByItsMethodOrByItsRecipe) {
  const Attrs attrs = {{"fuse_activation", "relu"}, {"strides", Ints{1, 2}}};
  ExpectFused(
      "fused_conv_transpose", "gemm_scatter",
      {{"Input", Row({1, -2})}, {"Filter", Row({1, 10})}, {"ResidualData", Row({1, 1, 5, 1})}},
      attrs, Row({2, 11, 3, 0}));
  // No method takes groups.
  ExpectFused("fused_conv_transpose", "",
              {{"Input", Tensor({1, 2, 1, 1}, {1, -2})},
               {"Filter", Tensor({2, 1, 1, 2}, {1, 10, 3, -4})},
               {"Bias", Vector({0.5, 1})}},
              Joined(attrs, {{"groups", 2}}), Tensor({1, 2, 1, 2}, {1.5, 10.5, 0, 9}));
}

TEST(Linear, AppliesEachActivationAfterItsBiasAndResidual) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {2, 3, 7}, 1);
    const LoDTensor y = RandomTensor(dtype, {7, 5}, 2);
    const LoDTensor bias = RandomTensor(dtype, {5}, 3);
    const LoDTensor residual = RandomTensor(dtype, {2, 3, 5}, 4);
    const LoDTensor sum = Combined(WithBias(x, y, bias), residual, std::plus());
    for (const auto& [attrs, formula] : EachActivation()) {
      ExpectFused("linear", dtype == kF32 ? "gemm" : "",
                  {{"X", x}, {"Y", y}, {"Bias", bias}, {"ResidualData", residual}}, attrs,
                  Activated(sum, formula));
    }
  }
}

TEST(Linear, BroadcastsAResidualInFloat16) {
  EXPECT_TRUE(CheckOutput({"linear",
                           {{"X", Counting({2, 1}, kF16)},
                            {"Y", Counting({1, 2}, kF16)},
                            {"ResidualData", Tensor({1, 2}, {-1.5, 10}, kF16)}},
                           {{"fuse_activation", "relu"}},
                           {{"Out", Tensor({2, 2}, {0, 12, 0.5, 14}, kF16)}}},
                          ops::LoweredOps()));
}

TEST(Linear, MultipliesAsMatmulOrAsMul) {
  const LoDTensor bias = Vector({100, 200});
  ExpectFused("linear", "gemm", {{"X", Counting({2, 1})}, {"Y", Counting({2, 2})}, {"Bias", bias}},
              {{"transpose_X", true}, {"transpose_Y", true}, {"alpha", 2.0f}},
              Tensor({1, 2}, {110, 222}));
  ExpectFused("linear", "gemm",
              {{"X", Counting({1, 2, 1})}, {"Y", Counting({2, 2})}, {"Bias", bias}},
              {{"x_num_col_dims", 1}}, Tensor({1, 2}, {107, 210}));
  EXPECT_TRUE(
      CheckRefused({"linear", {{"X", Counting({1, 2})}, {"Y", Counting({2, 3})}, {"Bias", bias}}},
                   ErrorKind::kValue, "Bias", ops::LoweredOps()));
}

TEST(Linear, ActivatesEachBlockAndPanel) {
  const LoDTensor x = RandomTensor(kF32, {2, 31, 5}, 1);
  const LoDTensor y = RandomTensor(kF32, {5, 70}, 2);
  const LoDTensor bias = RandomTensor(kF32, {70}, 3);
  const auto [attrs, formula] = EachActivation().back();
  ExpectFused("linear", "gemm", {{"X", x}, {"Y", y}, {"Bias", bias}}, attrs,
              Activated(WithBias(x, y, bias), formula));
}

// The operands and the result are [batch, positions, heads, features].
LoDTensor Attended(const LoDTensor& q, const LoDTensor& k, const LoDTensor& v,
                   const LoDTensor& mask, double scale) {
  Dims dims = q.dims();
  dims[3] = v.dims()[3];
  return Tabulate(kF64, dims, [&](const Dims& i) {
    double sum = 0;
    double total = 0;
    for (int64_t key = 0; key < k.dims()[1]; ++key) {
      double score = BroadcastAt(mask, {i[0], i[2], i[1], key});
      for (int64_t d = 0; d < q.dims()[3]; ++d)
        score += scale * At(q, {i[0], i[1], i[2], d}) * BroadcastAt(k, {i[0], key, i[2], d});
      sum += std::exp(score) * BroadcastAt(v, {i[0], key, i[2], i[3]});
      total += std::exp(score);
    }
    return sum / total;
  });
}

void ExpectAttention(const Dims& q_dims, const Dims& k_dims, const Dims& mask_dims) {
  const LoDTensor q = RandomTensor(kF32, q_dims, 1);
  const LoDTensor k = RandomTensor(kF32, k_dims, 2);
  const LoDTensor v = RandomTensor(kF32, {k_dims[0], k_dims[1], k_dims[2], 3}, 3);
  const LoDTensor mask = RandomTensor(kF32, mask_dims, 4);
  const Ints heads_first = {0, 2, 1, 3};
  ExpectFused("attention", "blocks", {{"Q", q}, {"K", k}, {"V", v}, {"Mask", mask}},
              {{"scale", 0.5f},
               {"q_order", heads_first},
               {"k_order", Ints{0, 2, 3, 1}},
               {"v_order", heads_first},
               {"out_order", heads_first}},
              Attended(q, k, v, mask, 0.5));
}

TEST(Attention, ReadsHeadsInPlaceAndBroadcastsItsMask) {
  for (const Dims& mask : {Dims{2, 3, 5, 7}, Dims{2, 1, 1, 7}, Dims{1, 1, 5, 1}})
    ExpectAttention({2, 5, 3, 4}, {2, 7, 3, 4}, mask);
}

TEST(Attention, SharesKeysBetweenHeadsAndTakesSeveralBlocksOfQueries) {
  ExpectAttention({1, 67, 2, 2}, {1, 18, 1, 2}, {1, 1, 67, 18});
}

TEST(Attention, RefusesOperandsThatDoNotFit) {
  const LoDTensor x = Zeros({1, 2, 3, 3});
  const auto expect_refused = [&](const LoDTensor& k, const Attrs& attrs, const char* message) {
    EXPECT_TRUE(CheckRefused({"attention", {{"Q", x}, {"K", k}, {"V", x}}, attrs},
                             ErrorKind::kValue, message, ops::LoweredOps()));
  };
  expect_refused(Zeros({1, 2, 4, 3}), {}, "cannot be multiplied by K");
  expect_refused(x, {{"q_order", Ints{0, 1, 1, 3}}}, "a permutation");
}

TEST(ConvDepthwise, ActivatesBetweenItsTwoConvolutions) {
  const LoDTensor x = RandomTensor(kF32, {2, 5, 4, 3}, 1);
  const LoDTensor head = RandomTensor(kF32, {6, 3, 2, 1}, 2);
  const LoDTensor head_bias = RandomTensor(kF32, {6}, 3);
  const LoDTensor filter = RandomTensor(kF32, {6, 1, 3, 3}, 4);
  const LoDTensor bias = RandomTensor(kF32, {6}, 5);
  const LoDTensor residual = RandomTensor(kF32, {2, 2, 2, 6}, 6);
  const LoDTensor middle = Activated(Convolved(x, head, head_bias), EachActivation()[1].formula);
  const auto [attrs, formula] = EachActivation()[5];
  ExpectFused("conv_depthwise", "banded",
              {{"Input", x},
               {"HeadFilter", head},
               {"HeadBias", head_bias},
               {"Filter", filter},
               {"Bias", bias},
               {"ResidualData", residual}},
              Joined(attrs, {{"head_data_format", "NHWC"},
                             {"head_fuse_activation", "relu"},
                             {"data_format", "NHWC"},
                             {"groups", 6}}),
              Activated(Combined(Convolved(middle, filter, bias), residual, std::plus()), formula));
}

TEST(GatedConv, ScalesEachImageByItsOwnGateOrByOneForAll) {
  const LoDTensor filter = RandomTensor(kF32, {4, 5, 2, 2}, 3);
  const LoDTensor bias = RandomTensor(kF32, {4}, 4);
  for (const auto& [images, gates] : {std::pair(2, 2), std::pair(1, 2), std::pair(2, 1)}) {
    const LoDTensor x = RandomTensor(kF32, {images, 3, 4, 5}, 1);
    const LoDTensor gate = RandomTensor(kF32, {gates, 1, 1, 5}, 2);
    ExpectFused(
        "gated_conv", "gemm", {{"Input", x}, {"Gate", gate}, {"Filter", filter}, {"Bias", bias}},
        {{"data_format", "NHWC"}}, Convolved(Combined(x, gate, std::multiplies()), filter, bias));
  }
}

TEST(FusedLines, ComputesATreeOfEachKindOfMember) {
  const auto member = [](const std::string& type, size_t operands, const Attrs& attrs = {}) {
    const OpDef& def = BuiltinOps().Get(type);
    return ops::FusedLines::Member{&def, DecodeAttrs(def, {.type = type, .attrs = attrs}),
                                   operands};
  };
  const ops::FusedLines::Member leaf;
  const Attrs twice = {{"scale", Floats{2, 2}}, {"data_layout", "NHWC"}, {"align_corners", false}};
  OpRegistry ops = BuiltinOps();
  ops::RegisterFusedLines(
      ops, {{leaf, leaf, member("nearest_interp_v2", 1, twice), member("elementwise_sub", 2),
             member("relu", 1), leaf, member("concat", 2, {{"axis", 3}})}});

  const LoDTensor fine = RandomTensor(kF32, {2, 4, 6, 3}, 1);
  const LoDTensor coarse = RandomTensor(kF32, {1, 2, 3, 3}, 2);
  const LoDTensor other = RandomTensor(kF32, {2, 4, 6, 2}, 3);
  const LoDTensor out = Tabulate(kF64, {2, 4, 6, 5}, [&](const Dims& i) {
    if (i[3] >= 3) return At(other, {i[0], i[1], i[2], i[3] - 3});
    return std::max(0.0, At(fine, i) - At(coarse, {0, i[1] / 2, i[2] / 2, i[3]}));
  });
  ExpectFused("fused_lines", "lines", {{"X", fine}, {"X", coarse}, {"X", other}}, {}, out, ops);
}

}  // namespace
}  // namespace skiff::op_test
