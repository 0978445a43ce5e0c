// Operators that give or take truth values, and reductions other than sums.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

constexpr DType kBool = DType::kBool;

TEST(Relations, BroadcastAndGiveBooleans) {
  // X is below, equal to and above a Y of 0, and then of 1.
  for (const auto& [type, truth] :
       std::vector<std::pair<const char*, Doubles>>{{"equal", {0, 1, 0, 0, 1, 0}},
                                                    {"not_equal", {1, 0, 1, 1, 0, 1}},
                                                    {"less_than", {1, 0, 0, 1, 0, 0}},
                                                    {"less_equal", {1, 1, 0, 1, 1, 0}},
                                                    {"greater_than", {0, 0, 1, 0, 0, 1}},
                                                    {"greater_equal", {0, 1, 1, 0, 1, 1}},
                                                    {"logical_and", {0, 0, 0, 0, 1, 1}},
                                                    {"logical_or", {1, 0, 1, 1, 1, 1}},
                                                    {"logical_xor", {1, 0, 1, 1, 0, 0}}}) {
    for (const DType dtype : {kF16, kI64}) {
      ExpectOut(type,
                {{"X", Tensor({2, 3}, {-1, 0, 1, 0, 1, 2}, dtype).WithLengths({2})},
                 {"Y", Tensor({2, 1}, {0, 1}, dtype)}},
                {}, Tensor({2, 3}, truth, kBool).WithLengths({2}));
    }
  }
  ExpectOut("equal",
            {{"X", Vector({kNaN, kInfinity, 1e-9, 1e-7})}, {"Y", Vector({kNaN, kInfinity, 0, 0})}},
            {}, Vector({0, 1, 1, 0}, kBool));
  ExpectOut("less_than", {{"X", Counting({2, 2})}, {"Y", Vector({2, 9})}}, {{"axis", 0}},
            Tensor({2, 2}, {1, 0, 1, 1}, kBool));
  ExpectRefused("equal", {{"X", Zeros({2})}, {"Y", Zeros({3})}}, {}, "do not broadcast");
}

TEST(Predicates, TestEachElement) {
  const Inputs x = {{"X", Vector({0, -2, kNaN, -kInfinity})}};
  ExpectOut("logical_not", x, {}, Vector({1, 0, 0, 0}, kBool));
  ExpectOut("isnan_v2", x, {}, Vector({0, 0, 1, 0}, kBool));
  ExpectOut("isinf_v2", x, {}, Vector({0, 0, 0, 1}, kBool));
  ExpectOut("isfinite_v2", x, {}, Vector({1, 1, 0, 0}, kBool));
}

TEST(Bitwise, WorksOnIntegersAndBooleans) {
  const Inputs both = {{"X", Vector({12, -1}, kI32)}, {"Y", Vector({10}, kI32)}};
  ExpectOut("bitwise_and", both, {}, Vector({8, 10}, kI32));
  ExpectOut("bitwise_or", both, {}, Vector({14, -1}, kI32));
  ExpectOut("bitwise_xor", both, {}, Vector({6, -11}, kI32));
  ExpectOut("bitwise_not", {both[0]}, {}, Vector({-13, 0}, kI32));
  ExpectOut("bitwise_not", {{"X", Vector({0, 1}, kBool)}}, {}, Vector({1, 0}, kBool));
  ExpectRefused("bitwise_not", {{"X", Zeros({1})}}, {}, "float32", ErrorKind::kType);
}

TEST(Masks, AddAndMultiply) {
  const Inputs masks = {{"X", Vector({0, 1, 1}, kBool)}, {"Y", Vector({0, 0, 1}, kBool)}};
  ExpectOut("elementwise_add", masks, {}, masks[0].tensor);
  ExpectOut("elementwise_mul", masks, {}, masks[1].tensor);
}

TEST(Where, ChoosesEachElement) {
  Inputs inputs = {
      {"Condition", Vector({1, 0}, kBool)}, {"X", Vector({1, 2})}, {"Y", Vector({3, 4})}};
  ExpectOut("where", inputs, {}, Vector({1, 4}));
  inputs[2].tensor = Vector({3});
  ExpectRefused("where", inputs, {}, "has [1]");
}

TEST(Cumsum, RunsInEitherDirection) {
  const Inputs x = {{"X", Counting({2, 3})}};
  ExpectOut("cumsum", x, {}, Tensor({2, 3}, {1, 3, 6, 4, 9, 15}));
  ExpectOut("cumsum", x, {{"axis", 0}, {"exclusive", true}}, Tensor({2, 3}, {0, 0, 0, 1, 2, 3}));
  ExpectOut("cumsum", x, {{"flatten", true}, {"reverse", true}}, Vector({21, 20, 18, 15, 11, 6}));
  ExpectOut("cumsum", {{"X", Vector({0x1p31 - 1, 1}, kI32)}}, {},
            Vector({0x1p31 - 1, -0x1p31}, kI32));
  ExpectRefused("cumsum", x, {{"axis", 2}}, "out of range");
}

TEST(LogSoftmax, StaysAccurateForLargeInputs) {
  const double half = -std::numbers::ln2;
  ExpectOut("log_softmax", {{"X", Tensor({2, 2}, {3, 1000, 3, 940})}}, {{"axis", 0}},
            Tensor({2, 2}, {half, 0, half, -60}));
  // As in Paddle, a logit that is held at 64 below the largest still has its gradient.
  const LoDTensor held = Vector({0, -64});
  EXPECT_TRUE(CheckOutput({"log_softmax", {{"X", Vector({1000, 0})}}, {}, {{"Out", held}}}));
  EXPECT_TRUE(CheckOutput({"log_softmax_grad",
                           {{"Out", held}, {"Out@GRAD", Vector({1, 1})}},
                           {},
                           {{"X@GRAD", Vector({-1, 1})}}}));
  ExpectOut("log_softmax", {{"X", Vector({0, std::log(3)})}}, {},
            Vector({std::log(0.25), std::log(0.75)}));
}

TEST(Folds, TakeAnySetOfAxes) {
  const LoDTensor x = Tensor({2, 2, 2}, {3, -1, 4, 1.5, -5, 9, 2, 6});
  for (const auto& [type, out] : std::vector<std::pair<const char*, Doubles>>{
           {"reduce_max", {9, 6}},
           {"reduce_amax", {9, 6}},
           {"reduce_min", {-5, 1.5}},
           {"reduce_amin", {-5, 1.5}},
           {"reduce_prod", {135, 72}},
           {"frobenius_norm", {std::sqrt(116), std::sqrt(58.25)}}}) {
    ExpectOut(type, {{"X", x}}, {{"dim", Ints{0, -1}}}, Vector(out));
  }
  ExpectOut("reduce_max", {{"X", Vector({-7, -2}, kI64)}}, {}, Vector({-2}, kI64));
  ExpectOut("reduce_min", {{"X", Vector({1, kNaN, 0})}}, {}, Vector({kNaN}));
  ExpectOut("reduce_max", {{"X", Zeros({0})}}, {}, Vector({-kInfinity}));
  const Inputs mask = {{"X", Tensor({2, 3}, {1, 0, 0, 1, 1, 0}, kBool)}};
  ExpectOut("reduce_all", mask, {}, Vector({1, 0, 0}, kBool));
  ExpectOut("reduce_any", mask, {{"keep_dim", true}}, Tensor({1, 3}, {1, 1, 0}, kBool));
  ExpectOut("reduce_all", {{"X", Vector({0.5, -1})}}, {}, Vector({1}, kBool));
  ExpectRefused("reduce_max", {{"X", x}}, {{"dim", Ints{3}}}, "out of range");
}

TEST(Folds, GiveOrShareTheGradientOfATie) {
  for (const auto& [type, each] : {std::pair("reduce_max", 1.0), std::pair("reduce_amax", 0.5)}) {
    ExpectOutput({.type = type,
                  .inputs = {{"X", Vector({2, 1, 2})}},
                  .outputs = {{"Out", Vector({2})}},
                  .gradients = {{"X", Vector({each, 0, each})}}});
  }
}

TEST(LogSumExp, DoesNotOverflow) {
  const Attrs rows = {{"axis", Ints{1}}};
  ExpectOut("logsumexp", {{"X", Tensor({1, 2}, {0, std::log(3)})}}, rows, Vector({std::log(4)}));
  EXPECT_TRUE(CheckOutput({"logsumexp",
                           {{"X", Tensor({2, 2}, {1000, 1000, -kInfinity, -kInfinity})}},
                           rows,
                           {{"Out", Vector({1000 + std::numbers::ln2, -kInfinity})}}}));
}

TEST(Norms, TakeAnyOrder) {
  const Inputs x = {{"X", Tensor({2, 2}, {3, -4, 1, 2})}};
  for (const auto& [order, out] :
       std::vector<std::pair<double, Doubles>>{{2, {5, std::sqrt(5)}},
                                               {1, {7, 3}},
                                               {3, {std::cbrt(91), std::cbrt(9)}},
                                               {0, {2, 2}},
                                               {kInfinity, {4, 2}},
                                               {-kInfinity, {3, 1}}}) {
    ExpectOut("p_norm", x, {{"porder", static_cast<float>(order)}}, Vector(out));
  }
  ExpectOut("p_norm", x, {{"asvector", true}, {"keepdim", true}}, Tensor({1, 1}, {std::sqrt(30)}));
  ExpectOutput({"norm",
                {{"X", Vector({2, -4})}},
                {{"axis", 0}, {"epsilon", 5.0f}},
                {{"Out", Vector({0.4, -0.8})}, {"Norm", Vector({5})}}});
}

}  // namespace
}  // namespace skiff::op_test
