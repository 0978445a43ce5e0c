// Element-wise maths, casts and sums, and the gradients that operators have at their kinks.

#include <functional>

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

void ExpectMath(const std::string& type, const Attrs& attrs, double low, double high,
                const std::function<double(double)>& function) {
  for (const LoDTensor& x :
       {RandomTensor(kF16, {5}, 0, low, high), RandomTensor(kF64, {7}, 0, low, high),
        RandomTensor(kF32, {2, 3, 2, 5}, 0, low, high), Zeros({0, 3})}) {
    ExpectOut(type, {{"X", x}}, attrs,
              Tabulate(x.dtype(), x.dims(), [&](const Dims& i) { return function(At(x, i)); }));
  }
}

TEST(Math, TakesPowersAndRoots) {
  ExpectMath("square", {}, -3, 3, [](double x) { return std::pow(x, 2); });
  ExpectMath("sqrt", {}, 0.5, 9, [](double x) { return std::pow(x, 0.5); });
  ExpectMath("rsqrt", {}, 0.5, 9, [](double x) { return std::pow(x, -0.5); });
  ExpectMath("pow", {{"factor", 3.0f}}, -2, 2, [](double x) { return x * x * x; });
  ExpectMath("pow", {{"factor", -1.5f}}, 1, 4, [](double x) { return 1 / (x * std::sqrt(x)); });
  ExpectOut("pow", {{"X", Vector({0, 2})}}, {}, Vector({0, 2}));
  ExpectOut("sqrt", {{"X", Vector({-1, 0})}}, {}, Vector({kNaN, 0}));
}

TEST(Math, TakesExponentialsAndAngles) {
  ExpectMath("exp", {}, -3, 1, [](double x) { return std::cosh(x) + std::sinh(x); });
  ExpectMath("log", {}, 0.5, 9, [](double x) { return 2 * std::atanh((x - 1) / (x + 1)); });
  ExpectMath("tanh", {}, -3, 3, [](double x) { return std::sinh(x) / std::cosh(x); });
  ExpectMath("sin", {}, -4, 4, [](double x) { return 2 * std::sin(x / 2) * std::cos(x / 2); });
  ExpectMath("cos", {}, -4, 4, [](double x) { return 1 - 2 * std::pow(std::sin(x / 2), 2); });
}

TEST(Math, RoundsAndClips) {
  ExpectMath("abs", {}, -3, 3, [](double x) { return std::max(x, -x); });
  ExpectMath("floor", {}, -3, 3, [](double x) { return -std::ceil(-x); });
  ExpectMath("clip", {{"min", -0.5f}, {"max", 1.0f}}, -2, 2,
             [](double x) { return std::min(std::max(x, -0.5), 1.0); });
  ExpectRefused("clip", {{"X", Vector({1})}}, {{"min", 2.0f}, {"max", 1.0f}}, "min is 2");
}

TEST(Math, ClipsToTensorsAndClipsIntegers) {
  const Attrs bounds = {{"min", 9.0f}, {"max", 2.5f}};
  ExpectOut("clip", {{"X", Vector({-1, 2, 3})}, {"Min", Vector({0}, kI32)}}, bounds,
            Vector({0, 2, 2.5}));
  ExpectOut("clip", {{"X", Vector({-9, 9}, kI64)}}, {{"min", -1e30f}, {"max", 2.0f}},
            Vector({-9, 2}, kI64));
  ExpectRefused("clip", {{"X", Vector({1})}, {"Max", Zeros({2})}}, bounds, "2 elements");
}

TEST(Math, TakesIntegers) {
  const Inputs x = {{"X", Vector({-3, 0, 2}, kI32)}};
  ExpectOut("abs", x, {}, Vector({3, 0, 2}, kI32));
  ExpectOut("abs", {{"X", Vector({-0x1p31}, kI32)}}, {}, Vector({-0x1p31}, kI32));
  ExpectOut("sign", x, {}, Vector({-1, 0, 1}, kI32));
  ExpectOut("pow", x, {{"factor", 3.0f}}, Vector({-27, 0, 8}, kI32));
  ExpectOut("elementwise_pow", {x[0], {"Y", Vector({2}, kI32)}}, {}, Vector({9, 0, 4}, kI32));
  ExpectOut("log2", {{"X", Vector({8}, kI64)}}, {}, Vector({3}));
  ExpectOut("pow", {{"X", Vector({2, 3})}, {"FactorTensor", Vector({2}, kF64)}}, {},
            Vector({4, 9}));
  ExpectRefused("sin", x, {}, "int32", ErrorKind::kType);
}

// The gradients are Paddle's.
TEST(Kinks, HaveFixedGradients) {
  const auto expect = [](const char* type, const Attrs& attrs, const Doubles& x, const Doubles& out,
                         const Doubles& gradient) {
    ExpectOutput({.type = type,
                  .inputs = {{"X", Vector(x)}},
                  .attrs = attrs,
                  .outputs = {{"Out", Vector(out)}},
                  .gradients = {{"X", Vector(gradient)}}});
  };
  expect("relu", {}, {-1, 0, 1}, {0, 0, 1}, {0, 0, 1});
  expect("relu6", {}, {0, 3, 6}, {0, 3, 6}, {0, 1, 0});
  expect("hard_sigmoid", {{"slope", 0.25f}}, {-2, 0, 2}, {0, 0.5, 1}, {0, 0.25, 0});
  expect("hard_swish", {}, {-3, 0, 3}, {0, 0, 3}, {0, 0.5, 1});
  expect("clip", {{"min", 1.0f}, {"max", 3.0f}}, {1, 2, 3}, {1, 2, 3}, {0, 1, 0});
  expect("abs", {}, {-2, 0, 2}, {2, 0, 2}, {-1, 0, 1});
}

TEST(Kinks, GiveATieToY) {
  const Inputs operands = {{"X", Vector({1, 2, 3})}, {"Y", Vector({2})}};
  ExpectOutput({.type = "elementwise_max",
                .inputs = operands,
                .outputs = {{"Out", Vector({2, 2, 3})}},
                .gradients = {{"X", Vector({0, 0, 1})}, {"Y", Vector({2})}}});
  ExpectOutput({.type = "elementwise_min",
                .inputs = operands,
                .outputs = {{"Out", Vector({1, 2, 2})}},
                .gradients = {{"X", Vector({1, 0, 0})}, {"Y", Vector({2})}}});
}

TEST(Kinks, GiveAWindowsGradientToItsFirstMaximum) {
  ExpectOutput({.type = "pool2d",
                .inputs = {{"X", Row({5, 5, 1, 2, 2})}},
                .attrs = {{"ksize", Ints{1, 2}}},
                .outputs = {{"Out", Row({5, 5, 2, 2})}},
                .gradients = {{"X", Row({1, 10, 0, 1100, 0})}},
                .cotangent = Row({1, 10, 100, 1000})});
}

TEST(Elementwise, TakesExtremesAndPowers) {
  const LoDTensor x = RandomTensor(kF32, {2, 3, 2, 2}, 1, 0.5, 2);
  const LoDTensor y = RandomTensor(kF32, {3}, 2, 0.5, 2);
  const auto expect = [&](const char* type, double (*function)(double, double)) {
    ExpectOut(
        type, {{"X", x}, {"Y", y}}, {{"axis", 1}},
        Tabulate(kF32, x.dims(), [&](const Dims& i) { return function(At(x, i), At(y, {i[1]})); }));
  };
  expect("elementwise_max", [](double a, double b) { return (a + b + std::abs(a - b)) / 2; });
  expect("elementwise_min", [](double a, double b) { return (a + b - std::abs(a - b)) / 2; });
  expect("elementwise_pow", [](double a, double b) { return std::exp(b * std::log(a)); });
  ExpectOut("elementwise_max", {{"X", Vector({-7, 4}, kI64)}, {"Y", Vector({-2}, kI64)}}, {},
            Vector({-2, 4}, kI64));
  ExpectOut("elementwise_min", {{"X", Vector({kNaN, 1})}, {"Y", Vector({1, kNaN})}}, {},
            Vector({kNaN, kNaN}));
}

TEST(Sum, AddsAnyNumberOfTensors) {
  for (const DType dtype : {kF16, kF32, kI32}) {
    const LoDTensor x = Counting({1, 2, 1, 2}, dtype);
    Inputs inputs;
    for (const double n : {1, 2, 3}) {
      inputs.push_back({"X", x});
      ExpectOut("sum", inputs, {}, Tensor(x.dims(), {n, 2 * n, 3 * n, 4 * n}, dtype));
    }
  }
  ExpectRefused("sum", {{"X", Zeros({2})}, {"X", Zeros({1})}}, {}, "has the shape [1]");
}

TEST(Cast, ConvertsBetweenTypes) {
  const auto to = [](DType dtype) { return Attrs{{"out_dtype", static_cast<int32_t>(dtype)}}; };
  const LoDTensor x = Vector({-1.75, 0, 2.5, 1e10, kNaN}).WithLengths({5});
  ExpectOut("cast", {{"X", x}}, to(kI32), Vector({-1, 0, 2, 0x1p31 - 1, 0}, kI32).WithLengths({5}));
  ExpectOut("cast", {{"X", Vector({-1.75, 0, 0.5})}}, to(DType::kBool),
            LoDTensor::From<bool>({3}, {true, false, true}));
  ExpectOut("cast", {{"X", Vector({0x1p32 + 5}, kI64)}}, to(kI32), Vector({5}, kI32));
  ExpectOut("cast", {{"X", Vector({3, -4}, kI64)}}, to(kF16), Vector({3, -4}, kF16));
  ExpectOut("cast", {{"X", Counting({1, 2, 1, 2})}}, to(kF64), Counting({1, 2, 1, 2}, kF64));
  ExpectRefused("cast", {{"X", x}}, {{"out_dtype", 23}}, "out_dtype", ErrorKind::kType);
}

TEST(FillAnyLike, TakesTheShapeAndByDefaultTheType) {
  const Inputs x = {{"X", Counting({2, 1}, kI32).WithLengths({2})}};
  ExpectOut("fill_any_like", x, {{"value", 3.0f}}, Tensor({2, 1}, {3, 3}, kI32).WithLengths({2}));
  ExpectOut("fill_any_like", x, {{"dtype", 6}}, Zeros({2, 1}, kF64).WithLengths({2}));
}

// `kept` is the output with the reduced axes kept.
void ExpectReduced(const Dims& dims, const Ints& axes, const Dims& kept, DType dtype = kF32) {
  const LoDTensor x = RandomTensor(dtype, dims);
  const Doubles values = Elements(x);
  Doubles sums(Product(kept));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t target = 0;
    int64_t stride = 1;
    for (int64_t axis = x.rank() - 1, rest = i; axis >= 0; rest /= dims[axis--]) {
      target += rest % dims[axis] % kept[axis] * stride;
      stride *= kept[axis];
    }
    sums[target] += values[i];
  }
  const int64_t count = Product(dims) / Product(kept);
  const Attrs attrs = {{"dim", axes}, {"keep_dim", true}};
  ExpectOut("reduce_sum", {{"X", x}}, attrs, Tensor(kept, sums, dtype), SumTolerance(dtype, count));
  for (double& sum : sums) sum /= static_cast<double>(count);
  ExpectOut("reduce_mean", {{"X", x}}, attrs, Tensor(kept, sums, dtype));
}

TEST(Reduce, TakesAnySetOfAxes) {
  ExpectReduced({2, 3, 4, 5}, {1}, {2, 1, 4, 5});
  ExpectReduced({2, 3, 4, 5}, {-1, 0, 2}, {1, 3, 1, 1});
  ExpectReduced({2, 3, 4, 5}, {0, 2}, {1, 3, 1, 5}, kF64);
  ExpectReduced({2, 3, 4, 5}, {}, {1, 1, 1, 1}, kF16);
  ExpectReduced({3, 1}, {1}, {3, 1});
  ExpectReduced({}, {-1}, {});
  ExpectReduced({0, 3}, {0}, {1, 3});
}

TEST(Reduce, AddsLongAxesInBlocks) {
  ExpectReduced({2, 4099}, {1}, {2, 1});
  ExpectReduced({2, 131, 19}, {1}, {2, 1, 19});
  ExpectReduced({16'500, 2}, {0}, {1, 2});
  ExpectReduced({33, 3, 35}, {0, 2}, {1, 3, 1});
  ExpectReduced({5, 1, 230}, {}, {1, 1, 1}, kF64);
}

TEST(Reduce, DropsAxesAndKeepsTheLoDOfRowsThatStay) {
  const LoDTensor x = Counting({2, 3}, kI64).WithLengths({1, 1});
  ExpectOut("reduce_sum", {{"X", x}}, {}, Vector({5, 7, 9}, kI64));
  ExpectOut("reduce_sum", {{"X", x}}, {{"dim", Ints{1}}},
            Vector({6, 15}, kI64).WithLengths({1, 1}));
  ExpectOut("reduce_sum", {{"X", x}}, {{"reduce_all", true}}, Vector({21}, kI64));
  ExpectRefused("reduce_sum", {{"X", x}}, {{"dim", Ints{2}}}, "out of range");
}

TEST(Reduce, CastsFirst) {
  const Inputs mask = {{"X", Vector({1, 0, 1}, DType::kBool)}};
  const Inputs ints = {{"X", Vector({0x1p31 - 1, 4}, kI32)}};
  ExpectOut("reduce_sum", mask, {}, Vector({2}, kI64));
  ExpectOut("reduce_sum", mask, {{"out_dtype", 5}}, Vector({2}));
  ExpectOut("reduce_sum", {{"X", Vector({1.5, 2})}}, {{"out_dtype", 6}}, Vector({3.5}, kF64));
  ExpectOutput({"reduce_sum", ints, {}, {{"Out", Tensor({}, {0x1p31 + 3}, kI64)}}, {}, kPaddle25});
  ExpectOut("reduce_mean", ints, {}, Vector({0x1p30 + 1}, kI32));
  ExpectRefused("reduce_sum", ints, {{"out_dtype", 23}}, "out_dtype", ErrorKind::kType);
}

TEST(Mean, IsAScalarAsThePaddleOfTheProgramHasIt) {
  const Inputs x = {{"X", Counting({2, 3})}};
  ExpectOut("mean", x, {}, Vector({3.5}));
  ExpectOutput({"mean", x, {}, {{"Out", Tensor({}, {3.5})}}, {}, kPaddle25});
}

TEST(ThirdOrder, FollowsForEachWayOfDeclaringAGradient) {
  const LoDTensor image = RandomTensor(kF64, {2, 2, 3, 3});
  const LoDTensor pair = RandomTensor(kF64, {2}, 1, 1, 2);
  for (const OpCase& test : std::vector<OpCase>{
           {"tanh", {{"X", pair}}},
           {"hard_swish", {{"X", pair}}},
           {"elementwise_div", {{"X", image}, {"Y", pair}}, {{"axis", 1}}},
           {"softmax", {{"X", image}}},
           {"conv2d",
            {{"Input", image}, {"Filter", RandomTensor(kF64, {2, 2, 2, 2})}, {"Bias", pair}}},
           {"pool2d", {{"X", image}}, {{"ksize", Ints{2, 2}}}},
           {"layer_norm", {{"X", RandomTensor(kF64, {2, 4})}}},
           {"batch_norm", {{"X", image}, {"Scale", pair}, {"Mean", pair}, {"Variance", pair}}}}) {
    EXPECT_TRUE(CheckGradOfOrder(test, 3));
  }
}

}  // namespace
}  // namespace skiff::op_test
