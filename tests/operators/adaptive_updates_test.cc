// The optimisers and the bookkeeping of Paddle's training programs, on a weight of two elements.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

using Pairs = std::vector<std::pair<std::string, Doubles>>;

// Param is [3, -4], Grad is [2, 0] and LearningRate is 1/2.
void ExpectUpdate(const std::string& type, Pairs states, const Attrs& attrs, const Pairs& results,
                  bool has_rate = true) {
  states.insert(states.end(), {{"Param", {3, -4}}, {"Grad", {2, 0}}});
  if (has_rate) states.push_back({"LearningRate", {0.5}});
  for (const DType dtype : {kF32, kF64}) {
    OpCase test{.type = type, .attrs = attrs};
    for (const auto& [slot, values] : states) test.inputs.push_back({slot, Vector(values, dtype)});
    for (const auto& [slot, values] : results)
      test.outputs.push_back({slot, Vector(values, dtype)});
    ExpectOutput(test);
  }
}

TEST(Adagrad, DividesByTheRootOfTheSquares) {
  ExpectUpdate("adagrad", {{"Moment", {5, 1}}}, {{"epsilon", 1.0f}},
               {{"ParamOut", {3 - 0.5 * 2 / (3 + 1), -4}}, {"MomentOut", {9, 1}}});
  ExpectUpdate("decayed_adagrad", {{"Moment", {20, 4}}}, {{"epsilon", 1.0f}, {"decay", 0.75f}},
               {{"ParamOut", {3 - 0.5 * 2 / (4 + 1), -4}}, {"MomentOut", {16, 3}}});
}

TEST(Adadelta, ScalesByEarlierUpdates) {
  const Pairs states = {{"AvgSquaredGrad", {2, 2}}, {"AvgSquaredUpdate", {8, 8}}};
  const Attrs attrs = {{"rho", 0.5f}, {"epsilon", 1.0f}};
  // The update is 2 √(8 + 1) / √(3 + 1).
  Pairs results = {{"ParamOut", {3 - 0.5 * 3, -4}},
                   {"AvgSquaredGradOut", {3, 1}},
                   {"AvgSquaredUpdateOut", {8.5, 4}}};
  ExpectUpdate("adadelta", states, attrs, results);
  results[0].second[0] = 3 - std::sqrt(8.5 + 1);
  ExpectUpdate("adadelta", states, attrs, results, /*has_rate=*/false);
}

TEST(Adamax, DividesByTheLargestGradient) {
  ExpectUpdate("adamax", {{"Moment", {4, 2}}, {"InfNorm", {1, 4}}, {"Beta1Pow", {0.25}}},
               {{"beta1", 0.5f}, {"beta2", 0.75f}, {"epsilon", 1.0f}},
               {{"ParamOut", {3 - 0.5 / 0.75 * 3 / 2, -4 - 0.5 / 0.75 * 1 / 4}},
                {"MomentOut", {3, 1}},
                {"InfNormOut", {2, 4}}});
}

TEST(RmsProp, MayCenterItsSquares) {
  Pairs states = {{"MeanSquare", {12, 6}}, {"Moment", {1, 2}}};
  Attrs attrs = {{"decay", 0.5f}, {"momentum", 0.25f}, {"epsilon", 1.0f}};
  ExpectUpdate("rmsprop", states, attrs,
               {{"ParamOut", {3 - 0.25 - 1.0 / 3, -4.5}},
                {"MeanSquareOut", {8, 3}},
                {"MomentOut", {0.25 + 1.0 / 3, 0.5}}});
  attrs.push_back({"centered", true});
  const LoDTensor one = Vector({1});
  ExpectRefused(
      "rmsprop",
      {{"Param", one}, {"Grad", one}, {"LearningRate", one}, {"MeanSquare", one}, {"Moment", one}},
      attrs, "MeanGrad");
  states.push_back({"MeanGrad", {2, 2}});
  const double step = 0.25 + 1 / std::sqrt(8 - 4 + 1);
  ExpectUpdate("rmsprop", states, attrs,
               {{"ParamOut", {3 - step, -4.5}},
                {"MeanSquareOut", {8, 3}},
                {"MomentOut", {step, 0.5}},
                {"MeanGradOut", {2, 1}}});
}

TEST(Ftrl, ShrinksSmallWeightsToZero) {
  // The linear term becomes -1 + 2 - (√9 - √5) / 0.5 × 3.
  const double z = 1 - 6 * (3 - std::sqrt(5));
  ExpectUpdate("ftrl", {{"SquaredAccumulator", {5, 1}}, {"LinearAccumulator", {-1, 0.5}}},
               {{"l1", 1.0f}, {"l2", 2.0f}},
               {{"ParamOut", {(-1 - z) / (3 / 0.5 + 4), 0}},
                {"SquaredAccumOut", {9, 1}},
                {"LinearAccumOut", {z, 0.5}}});
}

TEST(Lars, ScalesItsRateByTheNorms) {
  const auto expect = [](Attrs attrs, const Doubles& step) {
    attrs.insert(attrs.end(), {{"mu", 0.5f}, {"lars_coeff", 0.25f}});
    ExpectUpdate(
        "lars_momentum", {{"Velocity", {2, 4}}}, attrs,
        {{"ParamOut", {2 - step[0], -6 - step[1]}}, {"VelocityOut", {1 + step[0], 2 + step[1]}}});
  };
  const double rate = 0.5 * 0.25 * 5 / (2 + 5 + 1);
  expect({{"lars_weight_decay", 1.0f}, {"epsilon", 1.0f}}, {rate * 5, rate * -4});
  expect({{"lars_weight_decay", 0.0f}, {"epsilon", 1.0f}}, {0.5 * 2, 0});
  expect({{"lars_weight_decay", 0.0f}}, {0.5 * 0.25 * 5, 0});
}

TEST(Lamb, StepsAsFarAsTheWeightIsLong) {
  const auto expect = [](Attrs attrs, const Doubles& direction, bool adapts) {
    const double length = 0.5 * (adapts ? 5 / std::hypot(direction[0], direction[1]) : 1);
    attrs.insert(attrs.end(), {{"beta1", 0.5f}, {"beta2", 0.75f}, {"epsilon", 1.0f}});
    ExpectUpdate(
        "lamb",
        {{"Moment1", {4, 2}}, {"Moment2", {4, 12}}, {"Beta1Pow", {0.5}}, {"Beta2Pow", {0.75}}},
        attrs,
        {{"ParamOut", {3 - length * direction[0], -4 - length * direction[1]}},
         {"Moment1Out", {3, 1}},
         {"Moment2Out", {4, 9}},
         {"Beta1PowOut", {0.25}},
         {"Beta2PowOut", {0.5625}}});
  };
  expect({{"weight_decay", 1.0f}}, {6.0 / 5 + 3, 2.0 / 7 - 4}, /*adapts=*/true);
  expect({{"weight_decay", 0.0f}, {"always_adapt", false}}, {6.0 / 5, 2.0 / 7}, /*adapts=*/false);
  expect({{"weight_decay", 0.0f}, {"correct_bias", false}}, {1, 0.25}, /*adapts=*/true);
}

TEST(AverageAccumulates, StartsAnewWhenItsWindowIsFull) {
  const auto expect = [](const Doubles& counts, const Doubles& sums, const Doubles& next_counts) {
    OpCase test{"average_accumulates",
                {{"param", Vector({1})}},
                {{"average_window", 0.5f}, {"min_average_window", 2}, {"max_average_window", 9}}};
    const std::array<std::string, 3> names = {"num_accumulates", "old_num_accumulates",
                                              "num_updates"};
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string sum = "sum_" + std::to_string(i + 1);
      test.inputs.push_back({"in_" + sum, Vector({std::pow(10, i + 1)})});
      test.inputs.push_back({"in_" + names[i], Vector({counts[i]}, kI64)});
      test.outputs.push_back({"out_" + sum, Vector({sums[i]})});
      test.outputs.push_back({"out_" + names[i], Vector({next_counts[i]}, kI64)});
    }
    ExpectOutput(test);
  };
  expect({2, 7, 7}, {11, 100, 1000}, {3, 7, 8});
  expect({3, 7, 7}, {0, 0, 111}, {0, 4, 8});
  expect({0, 7, 16383}, {0, 111, 1000}, {1, 7, 16384});
}

TEST(Bookkeeping, LeavesValuesAsTheyAre) {
  const LoDTensor a = Counting({2, 2});
  const LoDTensor b = Vector({7});
  ExpectOutput({"coalesce_tensor",
                {{"Input", a}, {"Input", b}},
                {{"copy_data", true}},
                {{"Output", a}, {"Output", b}, {"FusedOutput", Vector({1, 2, 3, 4, 7})}}});
  ExpectRefused("coalesce_tensor", {{"Input", a}}, {{"set_constant", true}}, "set_constant",
                ErrorKind::kUnsupported);
  ExpectOut("merge_selected_rows", {{"X", a}}, {}, a);
  ExpectOut("get_tensor_from_selected_rows", {{"X", a}}, {}, a);
}

}  // namespace
}  // namespace skiff::op_test
