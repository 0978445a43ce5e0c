#include <functional>
#include <utility>

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

using Function = std::function<double(double)>;

LoDTensor Mapped(const LoDTensor& x, const Function& function) {
  Doubles values = Elements(x);
  std::ranges::transform(values, values.begin(), function);
  return Tensor(x.dims(), values, x.dtype()).WithLoD(x.lod());
}

void ExpectFunction(const std::string& type, const Attrs& attrs, const Function& function) {
  for (const LoDTensor& x :
       {RandomTensor(kF16, {37}, 0, -8, 8), RandomTensor(kF64, {37}, 0, -8, 8),
        RandomTensor(kF32, {3, 13, 3, 5}, 0, -8, 8).WithLengths({2, 0, 1}), Tensor({}, {-0.5}),
        Vector({-1000, -100, -20, -3, 0, 3, 6, 20, 100, 1000, kNaN}), Zeros({0, 3})}) {
    ExpectOut(type, {{"X", x}}, attrs, Mapped(x, function));
  }
}

double Logistic(double x) { return (1 + std::tanh(x / 2)) / 2; }

TEST(Relu, ZeroesNegatives) {
  ExpectFunction("relu", {}, [](double x) { return (x + std::abs(x)) / 2; });
  ExpectOut("relu", {{"X", Vector({-kInfinity, kInfinity})}}, {}, Vector({0, kInfinity}));
}

TEST(Relu6, StopsAtItsThreshold) {
  ExpectFunction("relu6", {}, [](double x) { return std::clamp(x, 0.0, 6.0); });
  ExpectFunction("relu6", {{"threshold", 2.5f}}, [](double x) { return std::clamp(x, 0.0, 2.5); });
}

TEST(Sigmoid, SaturatesWithoutOverflow) {
  ExpectFunction("sigmoid", {}, Logistic);
  ExpectOut("sigmoid", {{"X", Vector({-kInfinity, -3e38, 3e38, kInfinity})}}, {},
            Vector({0, 0, 1, 1}));
}

TEST(HardSigmoid, IsAClampedLine) {
  ExpectFunction("hard_sigmoid", {}, [](double x) { return std::clamp(0.2f * x + 0.5, 0.0, 1.0); });
  ExpectFunction("hard_sigmoid", {{"slope", 0.125f}, {"offset", 0.25f}},
                 [](double x) { return std::clamp(x + 2, 0.0, 8.0) / 8; });
}

TEST(Swish, GatesByASigmoid) {
  ExpectFunction("swish", {}, [](double x) { return x * Logistic(x); });
  ExpectFunction("swish", {{"beta", 1.5f}}, [](double x) { return x * Logistic(1.5 * x); });
}

TEST(HardSwish, GatesByAClampedLine) {
  ExpectFunction("hard_swish", {}, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); });
  ExpectFunction("hard_swish", {{"threshold", 5.0f}, {"scale", 4.0f}, {"offset", 2.0f}},
                 [](double x) { return x * std::clamp(x / 4 + 0.5, 0.0, 1.25); });
}

TEST(Activations, SplitLongTensorsAmongThreads) {
  const LoDTensor x = RandomTensor(kF32, {70'001}, 0, -8, 8);
  ExpectOut("sigmoid", {{"X", x}}, {}, Mapped(x, Logistic));
}

TEST(Activations, RefuseIntegersAndBadAttributes) {
  const Inputs x = {{"X", Vector({1})}};
  ExpectRefused("relu", {{"X", Vector({1}, kI32)}}, {}, "int32", ErrorKind::kType);
  ExpectRefused("relu6", x, {{"threshold", -1.0f}}, "threshold");
  ExpectRefused("hard_swish", x, {{"scale", 0.0f}}, "scale");
  ExpectRefused("swish", x, {{"beta", "one"}}, "beta", ErrorKind::kType);
}

TEST(Scale, AddsItsBiasAfterOrBefore) {
  ExpectFunction("scale", {}, [](double x) { return x; });
  ExpectFunction("scale", {{"scale", -2.5f}, {"bias", 0.75f}},
                 [](double x) { return 0.75 - 2.5 * x; });
  ExpectFunction("scale", {{"scale", -2.5f}, {"bias", 0.75f}, {"bias_after_scale", false}},
                 [](double x) { return -2.5 * (x + 0.75); });
}

TEST(Scale, TruncatesItsFactorsForIntegersAsPaddleDoes) {
  for (const DType dtype : {kI32, kI64}) {
    const Inputs x = {{"X", Vector({1, -3, 10}, dtype)}};
    ExpectOut("scale", x, {{"scale", 2.5f}, {"bias", 1.7f}}, Vector({3, -5, 21}, dtype));
    ExpectOut("scale", x, {{"scale", 0.5f}}, Vector({0, 0, 0}, dtype));
    ExpectOut("scale", x, {{"scale", -2.5f}, {"bias", -1.7f}, {"bias_after_scale", false}},
              Vector({0, 8, -18}, dtype));
  }
}

TEST(Scale, PrefersItsTensor) {
  const LoDTensor x = Counting({1, 2, 1, 2});
  for (const DType dtype : {kF32, kF64, kI32}) {
    ExpectOut("scale", {{"X", x}, {"ScaleTensor", Vector({3}, dtype)}},
              {{"scale", 9.0f}, {"bias", 1.0f}}, Tensor(x.dims(), {4, 7, 10, 13}));
  }
  ExpectRefused("scale", {{"X", x}, {"ScaleTensor", Vector({1, 2})}}, {}, "expected 1");
}

// The element of `operand` that meets `index`, if its axes start at `axis`.
double Broadcasted(const LoDTensor& operand, const Dims& index, int axis) {
  const int spare = static_cast<int>(index.size()) - operand.rank();
  const int start = axis < 0 || spare == 0 ? spare : axis;
  Dims own = operand.dims();
  for (size_t i = 0; i < own.size(); ++i) own[i] = own[i] == 1 ? 0 : index[start + i];
  return At(operand, own);
}

template <typename Operation>
void ExpectBinary(const std::string& type, const Dims& x_dims, const Dims& y_dims, int axis,
                  const Dims& out_dims, DType dtype = kF32) {
  const LoDTensor x = RandomTensor(dtype, x_dims, 1, -20, 20);
  const LoDTensor y = RandomTensor(dtype, y_dims, 2, 1, 9);
  ExpectOut(type, {{"X", x}, {"Y", y}}, {{"axis", axis}},
            Tabulate(dtype, out_dims, [&](const Dims& i) {
              return Operation()(Broadcasted(x, i, axis), Broadcasted(y, i, axis));
            }));
}

void ExpectAllBinaries(const Dims& x, const Dims& y, int axis, const Dims& out,
                       DType dtype = kF32) {
  ExpectBinary<std::plus<>>("elementwise_add", x, y, axis, out, dtype);
  ExpectBinary<std::minus<>>("elementwise_sub", x, y, axis, out, dtype);
  ExpectBinary<std::multiplies<>>("elementwise_mul", x, y, axis, out, dtype);
  ExpectBinary<std::divides<>>("elementwise_div", x, y, axis, out, dtype);
}

TEST(Elementwise, TakesEveryNumberType) {
  for (const DType dtype : {kF16, kF32, kF64, kI32, kI64}) {
    ExpectAllBinaries({3, 13}, {13}, -1, {3, 13}, dtype);
  }
}

TEST(Elementwise, AlignsTheShorterOperandAtAxis) {
  const Dims image = {2, 13, 3, 5};
  for (const auto& [other, axis] : std::vector<std::pair<Dims, int>>{{image, 0},
                                                                     {{13}, 1},
                                                                     {{2, 13}, 0},
                                                                     {{13, 3}, 1},
                                                                     {{3}, 2},
                                                                     {{5}, -1},
                                                                     {{13, 1, 1}, -1},
                                                                     {{2, 13, 1, 1}, -1},
                                                                     {{2, 1, 3, 5}, -1},
                                                                     {{1}, -1},
                                                                     {{}, -1}}) {
    ExpectAllBinaries(image, other, axis, image);
    ExpectAllBinaries(other, image, axis, image);
  }
}

TEST(Elementwise, BroadcastsBothSides) {
  ExpectAllBinaries({2, 1, 3, 1}, {1, 8, 1, 5}, -1, {2, 8, 3, 5});
  ExpectAllBinaries({7, 1}, {24}, -1, {7, 24});
  ExpectAllBinaries({}, {}, -1, {});
  ExpectAllBinaries({0, 3}, {1, 3}, -1, {0, 3});
}

TEST(Elementwise, LetsTrailingOnesOverhangAsPaddleDoes) {
  ExpectBinary<std::plus<>>("elementwise_add", {2, 3, 4}, {4, 1}, 2, {2, 3, 4});
}

TEST(Elementwise, IgnoresAxisForEqualShapesAsPaddleDoes) {
  ExpectBinary<std::plus<>>("elementwise_add", {2, 3}, {2, 3}, 1, {2, 3});
}

TEST(Elementwise, CutsLargeTensorsIntoTiles) {
  ExpectBinary<std::minus<>>("elementwise_sub", {5, 8195}, {5, 1}, -1, {5, 8195});
  ExpectBinary<std::minus<>>("elementwise_sub", {13}, {700, 13}, -1, {700, 13});
  ExpectBinary<std::minus<>>("elementwise_sub", {4097}, {4097}, -1, {4097});
}

TEST(Elementwise, KeepsTheLoDOfXOrElseOfY) {
  const LoDTensor rows = Vector({1, 2, 3}).WithLengths({1, 2});
  const LoDTensor ones = Vector({1, 1, 1});
  ExpectOut("elementwise_mul", {{"X", rows}, {"Y", ones.WithLengths({3})}}, {}, rows);
  ExpectOut("elementwise_mul", {{"X", ones}, {"Y", rows}}, {}, rows);
}

TEST(Elementwise, DropsALoDWhoseRowsAreBroadcast) {
  const LoDTensor one = Vector({1}).WithLengths({1});
  const LoDTensor column = Counting({3, 1});
  ExpectOut("elementwise_mul", {{"X", one}, {"Y", Counting({3})}}, {}, Counting({3}));
  ExpectOut("elementwise_mul", {{"X", Counting({3})}, {"Y", one}}, {}, Counting({3}));
  ExpectOut("elementwise_mul", {{"X", one}, {"Y", column}}, {}, column);
}

TEST(ElementwiseDiv, RoundsIntegersTowardsZeroAsPaddleDoes) {
  ExpectOut("elementwise_div", {{"X", Vector({7, -7, 7}, kI32)}, {"Y", Vector({2, 2, -2}, kI32)}},
            {}, Vector({3, -3, -3}, kI32));
}

TEST(ElementwiseDiv, NeverTraps) {
  ExpectOut("elementwise_div", {{"X", Vector({1, -1, 0})}, {"Y", Vector({0})}}, {},
            Vector({kInfinity, -kInfinity, kNaN}));
  const LoDTensor lowest = Vector({std::numeric_limits<int32_t>::min()}, kI32);
  ExpectOut("elementwise_div", {{"X", lowest}, {"Y", Vector({-1}, kI32)}}, {}, lowest);
  ExpectRefused("elementwise_div", {{"X", lowest}, {"Y", Vector({0}, kI32)}}, {}, "zero divisor");
}

TEST(Elementwise, RefusesOperandsThatDoNotLineUp) {
  const auto operands = [](const Dims& x, const Dims& y) -> Inputs {
    return {{"X", Zeros(x)}, {"Y", Zeros(y)}};
  };
  ExpectRefused("elementwise_add", operands({2, 3}, {2}), {}, "do not broadcast");
  ExpectRefused("elementwise_add", operands({2, 3, 4}, {4, 2}), {{"axis", 2}}, "does not fit");
  ExpectRefused("elementwise_add", operands({2, 3, 4}, {3}), {{"axis", -2}}, "axis");
  ExpectRefused("elementwise_add", {{"X", Zeros({2})}, {"Y", Zeros({2}, kI32)}}, {}, "int32",
                ErrorKind::kType);
}

TEST(Dropout, OnlyScalesInATest) {
  ExpectFunction("dropout", {{"is_test", true}}, [](double x) { return x / 2; });
  ExpectFunction("dropout", {{"is_test", 1}, {"dropout_prob", 0.25f}},
                 [](double x) { return 0.75 * x; });
  ExpectFunction("dropout", {{"is_test", true}, {"dropout_implementation", "upscale_in_train"}},
                 [](double x) { return x; });
}

TEST(Dropout, KeepsAllOrNothingAtTheExtremes) {
  const LoDTensor x = Counting({3});
  for (const char* implementation : {"downgrade_in_infer", "upscale_in_train"}) {
    const AttrDesc how = {"dropout_implementation", implementation};
    ExpectOutput({"dropout",
                  {{"X", x}},
                  {how, {"dropout_prob", 0.0f}},
                  {{"Out", x}, {"Mask", Vector({1, 1, 1}, DType::kUint8)}}});
    ExpectOutput({"dropout",
                  {{"X", x}},
                  {how, {"dropout_prob", 1.0f}},
                  {{"Out", Zeros({3})}, {"Mask", Zeros({3}, DType::kUint8)}}});
  }
}

// SplitMix64's published outputs for the seed 1234567 are 6457827717110365317,
// 3203168211198807973, 9817491932198370423, 4593380528125082431 and 16408922859458223821. The
// third and the fifth lie in the upper half.
TEST(Dropout, FollowsItsSeed) {
  const LoDTensor x = Counting({5});
  ExpectOut("dropout", {{"X", x}}, {{"fix_seed", true}, {"seed", 1234567}},
            Vector({0, 0, 3, 0, 5}));
  ExpectOut("dropout", {{"X", x}, {"Seed", Vector({1234567}, kI32)}},
            {{"dropout_implementation", "upscale_in_train"}}, Vector({0, 0, 6, 0, 10}));
}

TEST(Dropout, RefusesBadSettings) {
  const SlotValue x = {"X", Vector({1})};
  ExpectRefused("dropout", {x}, {{"dropout_prob", 1.5f}}, "dropout_prob");
  ExpectRefused("dropout", {x}, {{"dropout_implementation", "other"}}, "other");
  ExpectRefused("dropout", {x, {"Seed", Vector({1, 2}, kI32)}}, {}, "expected 1");
}

TEST(Scale, WrapsAroundInUint8) {
  ExpectOut("scale", {{"X", Vector({1, 200}, DType::kUint8)}}, {{"scale", 2.0f}, {"bias", 1.0f}},
            Vector({3, 145}, DType::kUint8));
}

}  // namespace
}  // namespace skiff::op_test
