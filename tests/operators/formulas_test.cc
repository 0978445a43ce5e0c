// Element-wise formulas, tests of closeness, shifts, distances and derived fills.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

LoDTensor TruthValues(const Doubles& values) { return Vector(values, DType::kBool); }

TEST(Closeness, IsCloseReadsItsTolerancesFromAnyRelease) {
  const Inputs in = {{"Input", Vector({10, 10, kNaN, kInfinity})},
                     {"Other", Vector({11, 13, kNaN, kInfinity})}};
  ExpectOut("isclose", in, {}, TruthValues({0, 0, 0, 1}));
  ExpectOut("isclose", in, {{"rtol", "0.1"}, {"equal_nan", true}}, TruthValues({1, 0, 1, 1}));
  ExpectOut("isclose", in, {{"atol", 3.0f}}, TruthValues({1, 1, 0, 1}));
  ExpectOut("allclose", {in[0], in[1], {"Rtol", Vector({0.5}, kF64)}}, {{"equal_nan", true}},
            TruthValues({1}));
  // The difference is within 0.01 × 10, but not if 0.01 is rounded to a float.
  ExpectOut("isclose",
            {{"Input", Vector({10.1}, kF64)},
             {"Other", Vector({10}, kF64)},
             {"Rtol", Vector({0.01}, kF64)},
             {"Atol", Vector({0}, kF64)}},
            {}, TruthValues({1}));
  ExpectOut("allclose", in, {}, TruthValues({0}));
  ExpectRefused("isclose", in, {{"rtol", "small"}}, "rtol is \"small\"");
  ExpectRefused("isclose", {in[0], {"Other", Zeros({1})}}, {}, "[1]");
}

TEST(Closeness, EqualAllComparesShapesToo) {
  ExpectOut("equal_all", {{"X", Counting({2})}, {"Y", Counting({2})}}, {}, TruthValues({1}));
  ExpectOut("equal_all", {{"X", Counting({2})}, {"Y", Vector({1, 3})}}, {}, TruthValues({0}));
  ExpectOut("equal_all", {{"X", Zeros({2})}, {"Y", Zeros({1})}}, {}, TruthValues({0}));
}

TEST(Closeness, TheOldTestsCoverTheWholeTensor) {
  const Inputs x = {{"X", Vector({1, kInfinity})}};
  ExpectOut("isfinite", x, {}, TruthValues({0}));
  ExpectOut("isinf", x, {}, TruthValues({1}));
  ExpectOut("isnan", x, {}, TruthValues({0}));
}

TEST(Formulas, ShiftsDropEveryBitBeyondTheWidth) {
  const Inputs in = {{"x", Vector({-8}, kI32)}, {"y", Vector({1, 32, -1}, kI32)}};
  ExpectOutput({"bitwise_left_shift", in, {}, {{"out", Vector({-16, 0, 0}, kI32)}}});
  ExpectOutput({"bitwise_right_shift", in, {}, {{"out", Vector({-4, -1, -1}, kI32)}}});
  ExpectOutput({"bitwise_right_shift",
                in,
                {{"is_arithmetic", false}},
                {{"out", Vector({0x1p31 - 4, 0, 0}, kI32)}}});
  const Inputs bytes = {{"x", Vector({-72}, DType::kInt8)}, {"y", Vector({1, 9}, DType::kInt8)}};
  ExpectOutput({"bitwise_left_shift", bytes, {}, {{"out", Vector({112, 0}, DType::kInt8)}}});
  ExpectRefused("bitwise_right_shift", bytes, {{"is_arithmetic", false}},
                "is_arithmetic must be true", ErrorKind::kUnsupported);
}

TEST(Formulas, RoundKeepsDecimals) {
  ExpectOut("round", {{"X", Vector({1.26, -0.14})}}, {{"decimals", 1}}, Vector({1.3, -0.1}));
  ExpectOut("round", {{"X", Vector({126}, kF16)}}, {{"decimals", -1}}, Vector({130}, kF16));
  ExpectOut("round", {{"X", Vector({126}, kI32)}}, {{"decimals", -1}}, Vector({126}, kI32));
}

TEST(Formulas, LerpBroadcastsAllThree) {
  ExpectOut("lerp",
            {{"X", Vector({1, 2})}, {"Y", Vector({5})}, {"Weight", Tensor({2, 1}, {0.5, 2})}}, {},
            Tensor({2, 2}, {3, 3.5, 9, 8}));
}

TEST(Formulas, LogitClampsToEps) {
  ExpectOut("logit", {{"X", Vector({-1, 0.4, 0.9})}}, {{"eps", 0.25f}},
            Vector({-std::log(3), std::log(2.0 / 3), std::log(3)}));
  EXPECT_TRUE(CheckOutput(
      {"logit", {{"X", Vector({-1, 1})}}, {{"eps", 0.0f}}, {{"Out", Vector({kNaN, kInfinity})}}}));
}

TEST(Formulas, HeavisideTakesYAtZero) {
  ExpectOutput({.type = "elementwise_heaviside",
                .inputs = {{"X", Vector({-2, 0, 1e-9})}, {"Y", Vector({7})}},
                .outputs = {{"Out", Vector({0, 7, 1})}},
                .gradients = {{"X", Zeros({3})}, {"Y", Vector({1})}}});
}

TEST(Formulas, MaskedFillBroadcastsAllThree) {
  ExpectOutput(
      {"masked_fill",
       {{"x", Counting({2, 1})}, {"mask", TruthValues({1, 0})}, {"value", Tensor({}, {9})}},
       {},
       {{"out", Tensor({2, 2}, {9, 1, 9, 2})}}});
}

TEST(Formulas, SwiGluGatesOneHalfWithTheOther) {
  const LoDTensor out = Tensor({1, 2}, {3 / (1 + std::exp(-1)), 8 / (1 + std::exp(-2))});
  ExpectOutput({"swiglu", {{"x", Counting({1, 4})}}, {}, {{"out", out}}});
  ExpectOutput(
      {"swiglu", {{"x", Counting({1, 2})}, {"y", Tensor({1, 2}, {3, 4})}}, {}, {{"out", out}}});
}

TEST(Formulas, RealNumbersHaveAnAngleAndAConjugate) {
  const LoDTensor x = Vector({-2, 3});
  ExpectOut("angle", {{"X", x}}, {}, Vector({std::numbers::pi, 0}));
  ExpectOut("conj", {{"X", x}}, {}, x);
}

TEST(Formulas, ACopyBetweenPlacesChangesNothing) {
  for (const char* type : {"memcpy", "memcpy_d2h", "memcpy_h2d"})
    ExpectOut(type, {{"X", Counting({2})}}, {{"dst_place_type", 0}}, Counting({2}));
}

TEST(Formulas, ShardIndexKeepsOneRange) {
  const Inputs x = {{"X", Tensor({3, 1}, {2, 5, 8}, kI64)}};
  ExpectOut("shard_index", x, {{"index_num", 9}, {"nshards", 2}, {"shard_id", 1}},
            Tensor({3, 1}, {-1, 0, 3}, kI64));
  ExpectRefused("shard_index", x, {{"index_num", 9}, {"nshards", 2}, {"shard_id", 2}},
                "shard_id is 2");
}

TEST(Distances, DistIsTheNormOfTheDifference) {
  const Inputs in = {{"X", Vector({4, -3})}, {"Y", Tensor({1, 1}, {1})}};
  ExpectOut("dist", in, {}, Vector({5}));
  ExpectOut("dist", in, {{"p", std::numeric_limits<float>::infinity()}}, Vector({4}));
}

TEST(Distances, RenormShrinksOnlyLongSlices) {
  ExpectOut("renorm", {{"X", Tensor({2, 2}, {3, 0.5, -4, 1})}},
            {{"p", 2.0f}, {"axis", -1}, {"max_norm", 2.5f}}, Tensor({2, 2}, {1.5, 0.5, -2, 1}));
  // Here the slice's norm over max_norm, to the power of p, is beyond float32.
  EXPECT_TRUE(CheckOutput({"renorm",
                           {{"X", Tensor({1, 1}, {500})}},
                           {{"p", 20.0f}, {"axis", 0}, {"max_norm", 1.0f}},
                           {{"Out", Tensor({1, 1}, {1})}}}));
  // Here max_norm to the power of p is beyond float32.
  EXPECT_TRUE(CheckOutput({"renorm",
                           {{"X", Tensor({2, 1}, {2000, 500})}},
                           {{"p", 20.0f}, {"axis", 0}, {"max_norm", 1000.0f}},
                           {{"Out", Tensor({2, 1}, {1000, 500})}}}));
}

TEST(Distances, ReduceAsUndoesABroadcast) {
  ExpectOutput({"reduce_as",
                {{"x", Counting({2, 2, 2})}, {"target", Zeros({2, 1})}},
                {},
                {{"out", Tensor({2, 1}, {14, 22})}}});
}

TEST(DerivedFills, FillAnyKeepsTheShapeAndType) {
  ExpectOut("fill_any", {{"X", Zeros({2}, kI32)}}, {{"value", 3.0f}}, Vector({3, 3}, kI32));
}

TEST(DerivedFills, LogspaceHasEvenlySpacedExponents) {
  ExpectOut("logspace",
            {{"Start", Vector({3}, kI32)},
             {"Stop", Vector({-1}, kI32)},
             {"Num", Vector({3}, kI32)},
             {"Base", Vector({2}, kI32)}},
            {}, Vector({8, 2, 0.5}));
}

TEST(DerivedFills, TriangleIndicesGoRowByRow) {
  ExpectOutput({"tril_indices",
                {},
                {{"rows", 2}, {"cols", 3}},
                {{"out", Tensor({2, 3}, {0, 1, 1, 0, 0, 1}, kI64)}}});
  ExpectOutput({"triu_indices",
                {},
                {{"row", 2}, {"col", 3}, {"offset", 1}, {"dtype", static_cast<int>(kI32)}},
                {{"out", Tensor({2, 3}, {0, 0, 1, 1, 2, 2}, kI32)}}});
}

}  // namespace
}  // namespace skiff::op_test
