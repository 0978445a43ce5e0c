// erfinv, the gamma and Bessel functions, and copysign and nextafter.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// For the operators that name their slots in lower case.
void ExpectLowerCaseOut(const std::string& type, const Inputs& inputs, const Attrs& attrs,
                        const LoDTensor& out) {
  ExpectOutput({type, inputs, attrs, {{"out", out}}});
}

TEST(Special, ErfinvUndoesErf) {
  const LoDTensor roots = Vector({-2, -0.6, 0, 1e-9, 0.05, 0.3, 1.5}, kF64);
  const LoDTensor x =
      Tabulate(kF64, roots.dims(), [&](const Dims& i) { return std::erf(At(roots, i)); });
  ExpectOut("erfinv", {{"X", x}}, {}, roots);
  EXPECT_TRUE(CheckOutput({"erfinv",
                           {{"X", Vector({-1, 1, 2, kNaN})}},
                           {},
                           {{"Out", Vector({-kInfinity, kInfinity, kNaN, kNaN})}}}));
}

TEST(Special, LogGammaExtendsTheFactorial) {
  const double root_pi = std::sqrt(std::numbers::pi);
  const LoDTensor x = Vector({1, 5, 0.5, -0.5}, kF64);
  const LoDTensor out = Vector({0, std::log(24), std::log(root_pi), std::log(2 * root_pi)}, kF64);
  ExpectOut("lgamma", {{"X", x}}, {}, out);
  ExpectLowerCaseOut("gammaln", {{"x", Vector({4})}}, {}, Vector({std::log(6)}));
  ExpectOut("lgamma", {{"X", Vector({3}, kI64)}}, {}, Vector({std::numbers::ln2}));
}

TEST(Special, PolygammaHasItsKnownValues) {
  using std::numbers::egamma, std::numbers::ln2, std::numbers::pi;
  constexpr double kApery = 1.2020569031595942854;  // ζ(3)
  const LoDTensor x = Vector({1, 3, 0.5, -0.5}, kF64);
  ExpectOut("digamma", {{"X", x}}, {},
            Vector({-egamma, 1.5 - egamma, -egamma - 2 * ln2, 2 - egamma - 2 * ln2}, kF64));
  ExpectLowerCaseOut("polygamma", {{"x", x}}, {{"n", 1}},
                     Vector({pi * pi / 6, pi * pi / 6 - 1.25, pi * pi / 2, pi * pi / 2 + 4}, kF64));
  ExpectLowerCaseOut(
      "polygamma", {{"x", x}}, {{"n", 2}},
      Vector({-2 * kApery, 2.25 - 2 * kApery, -14 * kApery, 16 - 14 * kApery}, kF64));
  EXPECT_TRUE(CheckOutput({"digamma",
                           {{"X", Vector({0, -1, kInfinity, kNaN})}},
                           {},
                           {{"Out", Vector({-kInfinity, kNaN, kInfinity, kNaN})}}}));
  ExpectRefused("polygamma", {{"x", x}}, {{"n", -1}}, "n is -1");
}

// Iₙ(x) is the mean of exp(x cos t) cos(n t) over a period, on which the trapezoid rule converges
// geometrically.
TEST(Special, BesselFunctionsEqualTheirIntegrals) {
  for (const int order : {0, 1}) {
    for (const bool scaled : {false, true}) {
      const LoDTensor x = Vector({-3, 0.4, scaled ? 24.0 : 0.0, scaled ? -40.0 : 2.0}, kF64);
      const LoDTensor out = Tabulate(kF64, x.dims(), [&](const Dims& i) {
        constexpr int kPoints = 128;
        double sum = 0;
        for (int k = 0; k < kPoints; ++k) {
          const double t = 2 * std::numbers::pi * k / kPoints;
          sum += std::exp(At(x, i) * std::cos(t) - (scaled ? std::abs(At(x, i)) : 0)) *
                 std::cos(order * t);
        }
        return sum / kPoints;
      });
      ExpectLowerCaseOut("i" + std::to_string(order) + (scaled ? "e" : ""), {{"x", x}}, {}, out);
    }
  }
}

TEST(Special, UpperGammaOfAWholeShapeIsAPoissonSum) {
  const LoDTensor y = Vector({0.3, 2, 9}, kF64);
  const LoDTensor out = Tabulate(kF64, {2, 3}, [&](const Dims& i) {
    const double t = At(y, {i[1]});
    return i[0] == 0 ? std::erfc(std::sqrt(t)) : std::exp(-t) * (1 + t + t * t / 2);
  });
  ExpectLowerCaseOut("gammaincc", {{"x", Tensor({2, 1}, {0.5, 3}, kF64)}, {"y", y}}, {}, out);
}

TEST(Special, CopySignAndNextAfterBroadcast) {
  ExpectLowerCaseOut("copysign", {{"x", Vector({-2, 3})}, {"y", Tensor({2, 1}, {-1, 4})}}, {},
                     Tensor({2, 2}, {-2, -3, 2, 3}));
  ExpectLowerCaseOut("copysign", {{"x", Vector({2}, kI32)}, {"y", Vector({-1}, kI32)}}, {},
                     Vector({-2}, kI32));
  ExpectOutput({"nextafter",
                {{"x", Vector({1})}, {"y", Vector({2, 1, 0})}},
                {},
                {{"out", Vector({1 + 0x1p-23, 1, 1 - 0x1p-24})}},
                kExact});
  ExpectRefused("nextafter", {{"x", Zeros({2})}, {"y", Zeros({3})}}, {}, "do not broadcast");
}

}  // namespace
}  // namespace skiff::op_test
