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
  ExpectOut("log_softmax", {{"X", Tensor({2, 2}, {3, 1000, 3, 0})}}, {{"axis", 0}},
            Tensor({2, 2}, {half, 0, half, -1000}));
  ExpectOut("log_softmax", {{"X", Vector({0, std::log(3)})}}, {},
            Vector({std::log(0.25), std::log(0.75)}));
}

}  // namespace
}  // namespace skiff::op_test
