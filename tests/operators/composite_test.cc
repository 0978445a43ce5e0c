// Operators that are written in terms of others.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Composite, PrintAndTheMemoryHelperPassTheirInputOn) {
  const LoDTensor x = Counting({2, 3});
  ExpectOut("print", {{"In", x}}, {{"message", "x is"}}, x);
  ExpectOut("rnn_memory_helper", {{"X", x}}, {}, x);
}

TEST(Composite, GruUnit) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const LoDTensor x = RandomTensor(kF32, {3, 6});
  const LoDTensor h = RandomTensor(kF32, {3, 2});
  const LoDTensor weight = RandomTensor(kF32, {2, 6});
  const Doubles w = Elements(weight);
  const auto gate = [&](int64_t n, int64_t j) {
    return sigmoid(At(x, {n, j}) + At(h, {n, 0}) * w[j] + At(h, {n, 1}) * w[4 + j]);
  };
  const auto reset = [&](const Dims& i) { return gate(i[0], 2 + i[1]) * At(h, i); };
  const auto candidate = [&](int64_t n, int64_t j) {
    return std::tanh(At(x, {n, 4 + j}) + reset({n, 0}) * w[8 + j] + reset({n, 1}) * w[10 + j]);
  };
  const LoDTensor hidden = Tabulate(kF32, {3, 2}, [&](const Dims& i) {
    return std::lerp(At(h, i), candidate(i[0], i[1]), gate(i[0], i[1]));
  });
  const LoDTensor gates = Tabulate(kF32, {3, 6}, [&](const Dims& i) {
    return i[1] < 4 ? gate(i[0], i[1]) : candidate(i[0], i[1] - 4);
  });
  ExpectOutput(
      {"gru_unit",
       {{"Input", x}, {"HiddenPrev", h}, {"Weight", weight}},
       {},
       {{"Hidden", hidden}, {"Gate", gates}, {"ResetHiddenPrev", Tabulate(kF32, {3, 2}, reset)}}});
}

TEST(Composite, GruUnitHasGradientsForEachActivation) {
  for (const int activation : {0, 1, 2, 3}) {
    EXPECT_TRUE(CheckGrad({"gru_unit",
                           {{"Input", RandomTensor(kF32, {2, 9}).WithLengths({2})},
                            {"HiddenPrev", RandomTensor(kF32, {2, 3}, 1)},
                            {"Weight", RandomTensor(kF32, {3, 9}, 2)},
                            {"Bias", RandomTensor(kF32, {1, 9}, 3)}},
                           {{"activation", activation},
                            {"gate_activation", 3 - activation},
                            {"origin_mode", activation % 2 == 1}}}));
  }
}

TEST(Composite, LstmUnit) {
  // The gates are 1/2, 3/4 and 1/4.
  const double third = std::log(3.0);
  const double c = 0.75 * 2 + 0.5 * std::tanh(0.3);
  ExpectOutput(
      {"lstm_unit",
       {{"X", Tensor({1, 4}, {0, third - 1, -third, 0.3})}, {"C_prev", Tensor({1, 1}, {2})}},
       {{"forget_bias", 1.0f}},
       {{"C", Tensor({1, 1}, {c})}, {"H", Tensor({1, 1}, {0.25 * std::tanh(c)})}}});
}

TEST(Composite, GatherTreeFollowsTheParents) {
  const LoDTensor ids = Counting({3, 1, 2}, kI64);
  ExpectOut("gather_tree", {{"Ids", ids}, {"Parents", Tensor({3, 1, 2}, {0, 0, 1, 1, 1, 0}, kI64)}},
            {}, Tensor({3, 1, 2}, {2, 2, 4, 3, 5, 6}, kI64));
  ExpectRefused("gather_tree", {{"Ids", ids}, {"Parents", ids}}, {}, "there are 2 beams");
}

TEST(Composite, IndexPutTakesMasksAndBroadcastsIntegers) {
  const LoDTensor x = Counting({2, 3});
  const LoDTensor rows = Vector({0, 1}, DType::kBool);
  ExpectOut("index_offsets", {{"X", x}, {"Indices", rows}}, {}, Tensor({1, 3}, {3, 4, 5}, kI64));
  ExpectOutput({"index_put",
                {{"x", x}, {"indices", rows}, {"value", Vector({7, 8, 9})}},
                {},
                {{"out", Tensor({2, 3}, {1, 2, 3, 7, 8, 9})}}});
  ExpectOutput({"index_put",
                {{"x", x}, {"indices", Zeros({2, 3}, DType::kBool)}, {"value", Vector({7})}},
                {},
                {{"out", x}}});
  ExpectOutput({"index_put",
                {{"x", x},
                 {"indices", Tensor({2, 1}, {0, 1}, kI64)},
                 {"indices", Vector({-1, 2}, kI32)},
                 {"value", Vector({10})}},
                {{"accumulate", true}},
                {{"out", Tensor({2, 3}, {1, 2, 23, 4, 5, 26})}}});
  ExpectRefused("index_put", {{"x", x}, {"indices", Vector({2}, kI64)}, {"value", Vector({1})}}, {},
                "holds 2, but its axis has the extent 2");
}

TEST(Composite, Conv3dAndItsTranspose) {
  const LoDTensor x = RandomTensor(kF32, {2, 2, 5, 3, 2});
  const LoDTensor y = RandomTensor(kF32, {2, 3, 3, 2, 2});
  const LoDTensor w = RandomTensor(kF32, {3, 2, 3, 2, 1});
  const Attrs attrs = {{"strides", Ints{2, 1, 1}}, {"paddings", Ints{1, 0, 0}}};
  // Each product of the convolution goes into its result, and the other way into its transpose.
  Doubles forward(y.numel());
  Doubles backward(x.numel());
  Tabulate(kF32, {2, 3, 3, 2, 2, 2, 3, 2}, [&](const Dims& i) {
    const int64_t depth = i[2] * 2 + i[6] - 1;
    if (depth < 0 || depth >= 5) return 0.0;
    const int64_t from = (((i[0] * 2 + i[5]) * 5 + depth) * 3 + i[3] + i[7]) * 2 + i[4];
    const int64_t to = (((i[0] * 3 + i[1]) * 3 + i[2]) * 2 + i[3]) * 2 + i[4];
    const double weight = At(w, {i[1], i[5], i[6], i[7], 0});
    forward[to] += weight * x.data<float>()[from];
    backward[from] += weight * y.data<float>()[to];
    return 0.0;
  });
  ExpectOutput({"conv3d",
                {{"Input", x}, {"Filter", w}},
                attrs,
                {{"Output", Tensor(y.dims(), forward)}},
                SumTolerance(kF32, 12)});
  ExpectOutput({"conv3d_transpose",
                {{"Input", y}, {"Filter", w}},
                attrs,
                {{"Output", Tensor(x.dims(), backward)}},
                SumTolerance(kF32, 18)});
  ExpectOut("conv3d_planes", {{"Input", x}, {"Filter", w}}, attrs,
            Tensor({3, 3}, {5, 0, 1, 1, 2, 3, 3, 4, 5}, kI64));
  ExpectOut("conv3d_transpose_planes", {{"Input", y}, {"Filter", w}}, attrs,
            Tensor({5, 3}, {3, 0, 3, 1, 3, 0, 3, 1, 3, 2, 3, 1, 3, 2, 3}, kI64));
}

TEST(Composite, Products) {
  const LoDTensor m = Counting({2, 2});
  ExpectOutput({"addmm",
                {{"Input", Vector({1, 2})}, {"X", m}, {"Y", m}},
                {{"Alpha", 2.0f}, {"Beta", -1.0f}},
                {{"Out", Tensor({2, 2}, {13, 18, 29, 42})}}});
  EXPECT_TRUE(CheckOutput({"addmm",
                           {{"Input", Vector({kNaN, kInfinity})}, {"X", m}, {"Y", m}},
                           {{"Beta", 0.0f}},
                           {{"Out", Tensor({2, 2}, {7, 10, 15, 22})}}}));
  ExpectOutput({"mv", {{"X", m}, {"Vec", Vector({1, 10})}}, {}, {{"Out", Vector({21, 43})}}});
  ExpectOut("cos_sim", {{"X", Tensor({2, 2}, {3, 4, 0, 0})}, {"Y", Tensor({1, 2}, {0, 2})}}, {},
            Tensor({2, 1}, {0.8, 0}));
  ExpectOutput({"cos_sim",
                {{"X", Tensor({2, 2}, {3, 4, -5, 12})}, {"Y", Tensor({2, 2}, {8, 6, 0, 2})}},
                {},
                {{"Out", Tensor({2, 1}, {48.0 / 50, 24.0 / 26})},
                 {"XNorm", Tensor({2, 1}, {5, 13})},
                 {"YNorm", Tensor({2, 1}, {10, 2})}}});
}

TEST(Composite, GroupsOfChannels) {
  ExpectOutput({"maxout",
                {{"X", Tensor({1, 4, 1, 2}, {1, 8, 2, 7, 6, 3, 5, 4})}},
                {{"groups", 2}},
                {{"Out", Tensor({1, 2, 1, 2}, {2, 8, 6, 4})}}});
  ExpectOutput({"temporal_shift",
                {{"X", Counting({2, 4, 1, 1})}},
                {{"seg_num", 2}},
                {{"Out", Tensor({2, 4, 1, 1}, {0, 6, 3, 4, 1, 0, 7, 8})}}});
}

}  // namespace
}  // namespace skiff::op_test
