// Operators that are written in terms of others.

#include "skiff/skiff.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// `CheckGrad` needs a gradient operator, and these have none but their recipes. So this holds the
// gradient of Σ first output², in float64, to central differences.
void ExpectOutputAndGrad(const OpCase& test) {
  EXPECT_TRUE(CheckOutput(test));
  Program main;
  Program startup;
  Builder builder(main, startup);
  OpDesc op{.type = test.type, .attrs = test.attrs};
  Feeds feeds;
  std::vector<Variable> floats;
  for (const auto& [slot, given] : test.inputs) {
    const std::string name = "in" + std::to_string(feeds.size());
    const LoDTensor& tensor = feeds[name] = given.dtype() == kF32 ? given.Cast(kF64) : given;
    const Variable input = builder.Data(name, tensor.dims(), {.dtype = tensor.dtype()});
    if (tensor.dtype() == kF64) floats.push_back(input);
    if (op.Input(slot).empty()) op.inputs.push_back({slot, {}});
    op.inputs.back().vars.push_back(name);
  }
  const Variable square = builder.Append({"square", {{"X", {builder.Append(op)[0]}}}})[0];
  const std::vector<Variable> gradients = Gradients({square}, floats);
  Executor executor(CPUPlace{});
  for (size_t k = 0; k < floats.size(); ++k) {
    const Doubles slopes = Elements(executor.Run(main, feeds, {gradients[k]})[0]);
    const std::span<double> elements = feeds[floats[k].name()].data<double>();
    ASSERT_EQ(slopes.size(), elements.size());
    for (size_t i = 0; i < slopes.size(); ++i) {
      constexpr double kStep = 1e-5;
      const double was = elements[i];
      const auto sum_at = [&](double value) {
        elements[i] = value;
        const Doubles squares = Elements(executor.Run(main, feeds, {square})[0]);
        elements[i] = was;
        return std::accumulate(squares.begin(), squares.end(), 0.0);
      };
      EXPECT_NEAR(slopes[i], (sum_at(was + kStep) - sum_at(was - kStep)) / (2 * kStep), 1e-6)
          << test.type << ", input " << k << ", element " << i;
    }
  }
}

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
  const LoDTensor hidden = Tabulate(kF32, {3, 2}, [&](const Dims& i) {
    double sum = At(x, {i[0], 4 + i[1]});
    for (const int64_t k : {0, 1})
      sum += gate(i[0], 2 + k) * At(h, {i[0], k}) * w[8 + 2 * k + i[1]];
    return std::lerp(At(h, i), std::tanh(sum), gate(i[0], i[1]));
  });
  ExpectOutputAndGrad({"gru_unit",
                       {{"Input", x}, {"HiddenPrev", h}, {"Weight", weight}},
                       {},
                       {{"Hidden", hidden}}});
}

TEST(Composite, LstmUnit) {
  // The gates are 1/2, 3/4 and 1/4.
  const double third = std::log(3.0);
  const double c = 0.75 * 2 + 0.5 * std::tanh(0.3);
  ExpectOutputAndGrad(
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
  ExpectOutputAndGrad({"index_put",
                       {{"x", x}, {"indices", rows}, {"value", Vector({7, 8, 9})}},
                       {},
                       {{"out", Tensor({2, 3}, {1, 2, 3, 7, 8, 9})}}});
  ExpectOutput({"index_put",
                {{"x", x}, {"indices", Zeros({2, 3}, DType::kBool)}, {"value", Vector({7})}},
                {},
                {{"out", x}}});
  ExpectOutputAndGrad({"index_put",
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
  ExpectOutputAndGrad({"conv3d",
                       {{"Input", x}, {"Filter", w}},
                       attrs,
                       {{"Output", Tensor(y.dims(), forward)}},
                       SumTolerance(kF32, 12)});
  ExpectOutputAndGrad({"conv3d_transpose",
                       {{"Input", y}, {"Filter", w}},
                       attrs,
                       {{"Output", Tensor(x.dims(), backward)}},
                       SumTolerance(kF32, 18)});
  ExpectOut("conv3d_planes", {{"Input", x}, {"Filter", w}}, attrs,
            Tensor({3, 3}, {5, 0, 1, 1, 2, 3, 3, 4, 5}, kI64));
  ExpectOut("conv3d_transpose_planes", {{"Input", y}, {"Filter", w}}, attrs,
            Tensor({5, 3}, {3, 0, 3, 1, 3, 0, 3, 1, 3, 2, 3, 1, 3, 2, 3}, kI64));
}

TEST(Composite, FakeQuantizersRoundToTheirLevels) {
  const LoDTensor x = Tensor({2, 3}, {0.5, -2.5, 7, 1.2, -14, 0});
  const Inputs scaled = {{"X", x}, {"InScale", Vector({1})}};
  const std::string by_scale = "fake_quantize_dequantize_moving_average_abs_max";
  ExpectOut(by_scale, scaled, {{"bit_length", 2}, {"is_test", true}},
            Tensor({2, 3}, {1, -1, 1, 1, -1, 0}));
  ExpectOut(by_scale, scaled, {{"bit_length", 2}, {"is_test", true}, {"round_type", 0}},
            Tensor({2, 3}, {0, -2, 1, 1, -2, 0}));
  ExpectRefused(by_scale, scaled, {}, "is_test must hold", ErrorKind::kUnsupported);
  const LoDTensor w = Tensor({2, 3}, {0.4, -2.6, 7, 1.2, -14, 0});
  ExpectOut("fake_channel_wise_quantize_dequantize_abs_max", {{"X", w}}, {{"bit_length", 4}},
            Tensor({2, 3}, {0, -3, 7, 2, -14, 0}));
  ExpectOut("fake_quantize_dequantize_abs_max", {{"X", Vector({0.4, -2.6, 7})}},
            {{"bit_length", 4}}, Vector({0, -3, 7}));
  ExpectOut("moving_average_abs_max_scale", {{"X", x}}, {}, x);
}

TEST(Composite, Products) {
  const LoDTensor m = Counting({2, 2});
  ExpectOutputAndGrad({"addmm",
                       {{"Input", Vector({1, 2})}, {"X", m}, {"Y", m}},
                       {{"Alpha", 2.0f}, {"Beta", -1.0f}},
                       {{"Out", Tensor({2, 2}, {13, 18, 29, 42})}}});
  ExpectOutputAndGrad(
      {"mv", {{"X", m}, {"Vec", Vector({1, 10})}}, {}, {{"Out", Vector({21, 43})}}});
  ExpectOut("cos_sim", {{"X", Tensor({2, 2}, {3, 4, 0, 0})}, {"Y", Tensor({1, 2}, {0, 2})}}, {},
            Tensor({2, 1}, {0.8, 0}));
}

TEST(Composite, GroupsOfChannels) {
  ExpectOutputAndGrad({"maxout",
                       {{"X", Tensor({1, 4, 1, 2}, {1, 8, 2, 7, 6, 3, 5, 4})}},
                       {{"groups", 2}},
                       {{"Out", Tensor({1, 2, 1, 2}, {2, 8, 6, 4})}}});
  ExpectOutputAndGrad({"temporal_shift",
                       {{"X", Counting({2, 4, 1, 1})}},
                       {{"seg_num", 2}},
                       {{"Out", Tensor({2, 4, 1, 1}, {0, 6, 3, 4, 1, 0, 7, 8})}}});
}

}  // namespace
}  // namespace skiff::op_test
