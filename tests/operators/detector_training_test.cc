// The operators that give a detector its targets and its loss.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(IouSimilarity, ComparesEachPairOfBoxes) {
  const Doubles x = {0, 0, 2, 2, 5, 5, 6, 6};
  const Doubles y = {1, 0, 3, 2};
  ExpectOut("iou_similarity",
            {{"X", Tensor({2, 4}, x).WithLengths({1, 1})}, {"Y", Tensor({1, 4}, y)}}, {},
            Tensor({2, 1}, {2.0 / 6, 0}).WithLengths({1, 1}));
  ExpectOut("iou_similarity", {{"X", Tensor({2, 4}, x, kF64)}, {"Y", Tensor({1, 4}, y, kF64)}},
            {{"box_normalized", false}}, Tensor({2, 1}, {6 / (12 + 1e-10), 0}, kF64));
}

TEST(BipartiteMatch, TakesTheMostSimilarPairsFirst) {
  const LoDTensor x = Tensor({2, 4}, {0.8, 0.7, 0.6, 0, 0.9, 0.2, 0.1, 0.3});
  ExpectOutput({"bipartite_match",
                {{"DistMat", x}},
                {},
                {{"ColToRowMatchIndices", Tensor({1, 4}, {1, 0, -1, -1}, kI32)},
                 {"ColToRowMatchDist", Tensor({1, 4}, {0.9, 0.7, 0, 0})}}});
  ExpectOutput({"bipartite_match",
                {{"DistMat", x.WithLengths({0, 2})}},
                {{"match_type", "per_prediction"}},
                {{"ColToRowMatchIndices", Tensor({2, 4}, {-1, -1, -1, -1, 1, 0, 0, -1}, kI32)},
                 {"ColToRowMatchDist", Tensor({2, 4}, {0, 0, 0, 0, 0.9, 0.7, 0.6, 0})}}});
}

TEST(MineHardExamples, KeepsTheHighestLosses) {
  const LoDTensor matches = Tensor({1, 5}, {0, -1, -1, -1, -1}, kI32);
  const Inputs inputs = {{"ClsLoss", Tensor({1, 5}, {1, 9, 3, 2, 4})},
                         {"LocLoss", Tensor({1, 5}, {0, 0, 0, 5, 0})},
                         {"MatchIndices", matches},
                         {"MatchDist", Tensor({1, 5}, {0.9, 0.6, 0.1, 0.1, 0.1})}};
  ExpectOutput({"mine_hard_examples",
                inputs,
                {{"neg_pos_ratio", 2.5f}},
                {{"NegIndices", Tensor({2, 1}, {2, 4}, kI32).WithLengths({2})},
                 {"UpdatedMatchIndices", matches}}});
  ExpectOutput({"mine_hard_examples",
                inputs,
                {{"mining_type", "hard_example"}, {"sample_size", 2}},
                {{"NegIndices", Tensor({2, 1}, {1, 3}, kI32).WithLengths({2})},
                 {"UpdatedMatchIndices", Tensor({1, 5}, Doubles(5, -1), kI32)}}});
  ExpectRefused("mine_hard_examples", inputs, {{"mining_type", "hard_example"}},
                "sample_size is 0");
}

TEST(TargetAssign, CopiesTheMatchedRowOfEachImage) {
  const auto inputs = [](const Doubles& matches, double negative) {
    return Inputs{{"X", Counting({3, 2, 1}).WithLengths({2, 1})},
                  {"MatchIndices", Tensor({2, 2}, matches, kI32)},
                  {"NegIndices", Tensor({1, 1}, {negative}, kI32).WithLengths({0, 1})}};
  };
  ExpectOutput(
      {"target_assign",
       inputs({1, -1, -1, 0}, 0),
       {{"mismatch_value", 9}},
       {{"Out", Tensor({2, 2, 1}, {3, 9, 9, 6})}, {"OutWeight", Tensor({2, 2, 1}, {1, 0, 1, 1})}}});
  ExpectRefused("target_assign", inputs({1, -1, -1, 1}, 0), {}, "image 1 has 1 rows");
  ExpectRefused("target_assign", inputs({1, -1, -1, 0}, 2), {}, "holds 2, expected 0 to 1");
}

TEST(SigmoidFocalLoss, DiscountsEasyExamples) {
  const LoDTensor labels = Tensor({3, 1}, {2, 0, -1}, kI32);
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {3, 2}, 0, -3, 3);
    const LoDTensor loss = Tabulate(dtype, x.dims(), [&](const Dims& i) {
      const double p = 1 / (1 + std::exp(-At(x, i)));
      if (i == Dims{0, 1}) return -0.25 * std::pow(1 - p, 1.5) * std::log(p) / 2;
      return i[0] == 2 ? 0 : -0.75 * std::pow(p, 1.5) * std::log(1 - p) / 2;
    });
    const OpCase test{"sigmoid_focal_loss",
                      {{"X", x}, {"Label", labels}, {"FgNum", Vector({2}, kI32)}},
                      {{"gamma", 1.5f}},
                      {{"Out", loss}}};
    EXPECT_TRUE(CheckOutput(test));
    EXPECT_TRUE(CheckGrad(test));
  }
}

TEST(YoloV3Loss, AddsTheTermsOfEachPrediction) {
  // The image is 16 pixels wide. The first box fits the large anchor, at the cell of row 0 and
  // column 1. The second fits the small one, which is not in this output, and the third is padding.
  const LoDTensor x = RandomTensor(kF32, {1, 7, 2, 2}, 0, -0.05, 0.05);
  const LoDTensor boxes =
      Tensor({1, 3, 4}, {0.625, 0.25, 0.75, 0.5, 0.25, 0.75, 0.375, 0.375, 0, 0, 0, 0});
  const auto entropy = [&](int64_t entry, int64_t row, int64_t column, double target) {
    const double logit = At(x, {0, entry, row, column});
    return std::log(1 + std::exp(logit)) - logit * target;
  };
  const double location = entropy(0, 0, 1, 0.25) + entropy(1, 0, 1, 0.5) +
                          std::abs(At(x, {0, 2, 0, 1}) - std::log(1.5)) +
                          std::abs(At(x, {0, 3, 0, 1}));
  const double object = (2 - 0.375) * location + entropy(4, 0, 1, 1) + entropy(5, 0, 1, 0.025) +
                        entropy(6, 0, 1, 0.975);
  // The prediction in row 1 and column 0 overlaps the second box by 9 / 16, and so is ignored.
  const double background = entropy(4, 0, 0, 0) + entropy(4, 1, 1, 0);
  OpCase test{"yolov3_loss",
              {{"X", x},
               {"GTBox", boxes},
               {"GTLabel", Tensor({1, 3}, {1, 0, 0}, kI32)},
               {"GTScore", Tensor({1, 3}, {0.5, 1, 1})}},
              {{"anchors", Ints{6, 6, 8, 8}},
               {"anchor_mask", Ints{1}},
               {"class_num", 2},
               {"downsample_ratio", 8},
               {"ignore_thresh", 0.4f}},
              {{"Loss", Vector({0.5 * object + background})},
               {"ObjectnessMask", Tensor({1, 1, 2, 2}, {0, 0.5, -1, 0})},
               {"GTMatchMask", Tensor({1, 3}, {0, -1, -1}, kI32)}}};
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
  test.inputs[2].tensor = Tensor({1, 3}, {2, 0, 0}, kI32);
  ExpectRefused("yolov3_loss", test.inputs, test.attrs, "holds 2, expected 0 to 1");
}

}  // namespace
}  // namespace skiff::op_test
