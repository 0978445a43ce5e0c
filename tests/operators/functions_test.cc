// Functions of one or two elements, each against a formula that does not name it.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

using std::exp;
using std::log;
using std::sqrt;

struct Formula {
  const char* type;
  double (*value)(double);
  double low = -3, high = 3;
  Attrs attrs{};
};

void ExpectFormulas(const std::vector<Formula>& formulas) {
  for (const auto& [type, value, low, high, attrs] : formulas) {
    for (const LoDTensor& x :
         {RandomTensor(kF64, {3}, 1, low, high), RandomTensor(kF32, {37}, 0, low, high)}) {
      ExpectOut(
          type, {{"X", x}}, attrs,
          Tabulate(x.dtype(), x.dims(), [&, f = value](const Dims& i) { return f(At(x, i)); }));
    }
  }
}

double Tanh(double x) { return (exp(2 * x) - 1) / (exp(2 * x) + 1); }
double Phi(double x) { return (1 + std::erf(x / std::numbers::sqrt2)) / 2; }

TEST(Functions, OfSchoolMathematics) {
  ExpectFormulas({
      {"reciprocal", [](double x) { return std::pow(x, -1); }, 0.5, 3},
      {"expm1", [](double x) { return exp(x) - 1; }},
      {"log2", [](double x) { return log(x) / std::numbers::ln2; }, 0.5, 9},
      {"log10", [](double x) { return log(x) / std::numbers::ln10; }, 0.5, 9},
      {"log1p", [](double x) { return log(x + 1); }, -0.5, 9},
      {"tan", [](double x) { return std::sin(x) / std::cos(x); }, -1, 1},
      {"asin", [](double x) { return std::atan2(x, sqrt(1 - x * x)); }, -0.8, 0.8},
      {"acos", [](double x) { return std::atan2(sqrt(1 - x * x), x); }, -0.8, 0.8},
      {"atan", [](double x) { return std::atan2(x, 1); }},
      {"sinh", [](double x) { return (exp(x) - exp(-x)) / 2; }},
      {"cosh", [](double x) { return (exp(x) + exp(-x)) / 2; }},
      {"asinh", [](double x) { return log(x + sqrt(x * x + 1)); }},
      {"acosh", [](double x) { return log(x + sqrt(x * x - 1)); }, 1.5, 4},
      {"atanh", [](double x) { return log((1 + x) / (1 - x)) / 2; }, -0.8, 0.8},
      {"erf", [](double x) { return 1 - std::erfc(x); }},
      {"sign", [](double x) { return x / std::abs(x); }},
      {"ceil", [](double x) { return -std::floor(-x); }},
      {"trunc", [](double x) { return x - std::fmod(x, 1); }},
  });
  ExpectOut("round", {{"X", Vector({-2.5, 0.4, 0.5, 2.5})}}, {}, Vector({-3, 0, 1, 3}));
}

// The values are Paddle 3.3's.
TEST(Paddle3, RoundsComparesAndSlicesAsPythonDoes) {
  const auto expect = [](const char* type, const Inputs& inputs, const Attrs& attrs,
                         const LoDTensor& out) {
    ExpectOutput({type, inputs, attrs, {{"Out", out}}, {}, 3'001'000});
  };
  expect("round", {{"X", Vector({0.5, 2.5, -2.5})}}, {}, Vector({0, 2, -2}));
  expect("equal", {{"X", Vector({1e-9})}, {"Y", Zeros({1})}}, {}, Zeros({1}, DType::kBool));
  expect("slice", {{"Input", Counting({6})}},
         {{"axes", Ints{0}}, {"starts", Ints{4}}, {"ends", Ints{2}}}, Zeros({0}));
  expect("range", {{"Start", Vector({3})}, {"End", Vector({1})}, {"Step", Vector({1})}}, {},
         Zeros({0}));
}

TEST(Functions, ThatActivate) {
  const Attrs alpha = {{"alpha", 0.5f}};
  ExpectFormulas({
      {"leaky_relu", [](double x) { return std::max(x, x / 2); }, -3, 3, alpha},
      {"elu", [](double x) { return x > 0 ? x : (exp(x) - 1) / 2; }, -3, 3, alpha},
      {"celu", [](double x) { return x > 0 ? x : (exp(2 * x) - 1) / 2; }, -3, 3, alpha},
      {"selu",
       [](double x) { return x > 0 ? 2 * x : exp(x) - 1; },
       -3,
       3,
       {alpha[0], {"scale", 2.0f}}},
      {"gelu", [](double x) { return x * Phi(x); }},
      {"gelu",
       [](double x) {
         return x * (1 + Tanh(sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       },
       -3,
       3,
       {{"approximate", true}}},
      {"silu", [](double x) { return x / (1 + exp(-x)); }},
      {"mish", [](double x) { return x * Tanh(log(1 + exp(x))); }},
      {"softplus",
       [](double x) { return x > 1 ? x : log(1 + exp(2 * x)) / 2; },
       -3,
       3,
       {{"beta", 2.0f}, {"threshold", 2.0f}}},
      {"soft_relu", [](double x) { return log(1 + exp(x)); }},
      {"softsign", [](double x) { return x / (1 + std::abs(x)); }},
      {"logsigmoid", [](double x) { return log(1 / (1 + exp(-x))); }},
      {"tanh_shrink", [](double x) { return x - Tanh(x); }},
      {"hard_shrink", [](double x) { return x * x > 0.25 ? x : 0; }},
      {"softshrink", [](double x) { return std::max(x - 0.5, 0.0) + std::min(x + 0.5, 0.0); }},
      {"thresholded_relu", [](double x) { return x > 1 ? x : 0; }},
      {"brelu", [](double x) { return std::clamp(x, 0.0, 2.0); }, -3, 3, {{"t_max", 2.0f}}},
      {"stanh",
       [](double x) { return 2 * Tanh(x / 2); },
       -3,
       3,
       {{"scale_a", 0.5f}, {"scale_b", 2.0f}}},
  });
}

TEST(Functions, StayAccurateAtTheEndsOfTheirRange) {
  const auto expect = [](const char* type, const Doubles& x, const Doubles& out) {
    EXPECT_TRUE(
        CheckOutput({type, {{"X", Vector(x)}}, {}, {{"Out", Vector(out)}}, {{1e-6, 1e-37}}}));
  };
  expect("exp", {-kInfinity, -84, 0, 88, 89, kNaN}, {0, exp(-84), 1, exp(88), kInfinity, kNaN});
  expect("tanh", {-kInfinity, 1e-20, 0.249, 0.25, 50, kNaN},
         {-1, 1e-20, Tanh(0.249), Tanh(0.25), 1, kNaN});
  expect("gelu", {-1e30, 0, 1e30, kNaN}, {0, 0, 1e30, kNaN});
  expect("soft_relu", {-50, 50}, {exp(-40), 40});
  expect("logsigmoid", {-1000, 1000}, {-1000, 0});
}

TEST(Division, HasARemainderWithTheDivisorsSign) {
  for (const DType dtype : {kF32, kI32}) {
    const Inputs both = {{"X", Vector({7, -7, 7, -7}, dtype)},
                         {"Y", Vector({3, 3, -3, -3}, dtype)}};
    ExpectOut("elementwise_mod", both, {}, Vector({1, 2, -2, -1}, dtype));
    ExpectOut("elementwise_floordiv", both, {}, Vector({2, -3, -3, 2}, dtype));
    // Paddle 1 gives the remainder of integers the sign of X.
    const Doubles early = dtype == kI32 ? Doubles{1, -1, 1, -1} : Doubles{1, 2, -2, -1};
    for (const auto& [type, out] : {std::pair("elementwise_mod", early),
                                    std::pair("elementwise_floordiv", Doubles{2, -2, -2, 2})}) {
      ExpectOutput({type, both, {}, {{"Out", Vector(out, dtype)}}, {}, 1'008'005});
    }
  }
  const Inputs edge = {{"X", Vector({-0x1p31}, kI32)}, {"Y", Vector({-1}, kI32)}};
  ExpectOut("elementwise_mod", edge, {}, Vector({0}, kI32));
  ExpectOut("elementwise_floordiv", edge, {}, edge[0].tensor);
  for (const char* type : {"elementwise_mod", "elementwise_floordiv"}) {
    ExpectRefused(type, {edge[0], {"Y", Zeros({1}, kI32)}}, {}, "zero divisor");
  }
}

TEST(Pairings, PassOverNaNAndTakeAngles) {
  const Inputs both = {{"X", Vector({1, 4, kNaN, 5})}, {"Y", Vector({2, 3, 6, kNaN})}};
  ExpectOut("elementwise_fmax", both, {}, Vector({2, 4, 6, 5}));
  ExpectOut("elementwise_fmin", both, {}, Vector({1, 3, 6, 5}));
  constexpr double kPi = std::numbers::pi;
  for (const auto& [from, to] : {std::pair(kF32, kF32), std::pair(kI32, kF64)}) {
    ExpectOut("atan2", {{"X1", Vector({1, -2}, from)}, {"X2", Vector({-1, 0}, from)}}, {},
              Vector({0.75 * kPi, -kPi / 2}, to));
  }
}

}  // namespace
}  // namespace skiff::op_test
