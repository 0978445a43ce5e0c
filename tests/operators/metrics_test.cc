#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

LoDTensor Int64s(const Doubles& values) { return Vector(values, kI64); }

// The scores fall into the bins 0, 1, 1, 2 and 2.
OpCase AucCase(int window, const Doubles& positives, const Doubles& negatives) {
  return {"auc",
          {{"Predict", Tensor({5, 1}, {0.25, 0.5, 0.75, 1, 1})},
           {"Label", Tensor({5, 1}, {0, 1, 0, 1, -1}, kI64)},
           {"StatPos", Int64s(positives)},
           {"StatNeg", Int64s(negatives)}},
          {{"num_thresholds", 2}, {"slide_steps", window}}};
}

// The area is the share of pairs of a positive and a negative that are in order. A tie counts half.
TEST(Auc, CountsAllBatchesOrThoseInItsWindow) {
  OpCase all = AucCase(0, {0, 0, 0}, {0, 0, 1});
  all.outputs = {{"AUC", Vector({(1.5 + 2.5) / 6}, kF64)},
                 {"StatPosOut", Int64s({0, 1, 1})},
                 {"StatNegOut", Int64s({1, 1, 1})}};
  ExpectOutput(all);

  OpCase last_two = AucCase(2, {1, 0, 0, 5, 0, 0, 6, 0, 0, 3}, {0, 0, 0, 0, 0, 4, 0, 0, 4, 3});
  last_two.outputs = {{"AUC", Vector({(0.5 + 1.5 + 2) / 6}, kF64)},
                      {"StatPosOut", Int64s({1, 0, 0, 0, 1, 1, 1, 1, 1, 4})},
                      {"StatNegOut", Int64s({0, 0, 0, 1, 1, 0, 1, 1, 0, 4})}};
  ExpectOutput(last_two);

  EXPECT_TRUE(CheckRefused(AucCase(1, {0, 0, 0}, {0, 0, 0}), ErrorKind::kValue, "StatPos"));
  all.inputs[0].tensor = Tensor({5, 1}, {0, 0, 1.5, 0, 0});
  EXPECT_TRUE(CheckRefused(all, ErrorKind::kValue, "expected probabilities"));
}

TEST(MeanIou, LeavesOutAbsentClasses) {
  const Inputs in = {{"Predictions", Int64s({0, 0, 2, 2, 2})}, {"Labels", Int64s({0, 2, 2, 2, 0})}};
  ExpectOutput({"mean_iou",
                in,
                {{"num_classes", 3}},
                {{"OutMeanIou", Vector({(1.0 / 3 + 2.0 / 4) / 2})},
                 {"OutWrong", Vector({2, 0, 2}, kI32)},
                 {"OutCorrect", Vector({1, 0, 2}, kI32)}}});
  ExpectRefused("mean_iou", in, {{"num_classes", 2}}, "has the class 2");
}

void ExpectChunks(const Inputs& inputs, Attrs attrs, double inferred, double labelled,
                  double correct) {
  attrs.push_back({"num_chunk_types", 2});
  const double precision = correct / inferred;
  const double recall = correct / labelled;
  ExpectOutput({"chunk_eval",
                inputs,
                attrs,
                {{"Precision", Vector({precision})},
                 {"Recall", Vector({recall})},
                 {"F1-Score", Vector({2 * precision * recall / (precision + recall)})},
                 {"NumInferChunks", Int64s({inferred})},
                 {"NumLabelChunks", Int64s({labelled})},
                 {"NumCorrectChunks", Int64s({correct})}}});
}

TEST(ChunkEval, FindsChunksInEachScheme) {
  const auto tagged = [](const Doubles& inferred, const Doubles& labelled) {
    return Inputs{{"Inference", Tensor({6, 1}, inferred, kI64).WithLengths({4, 2})},
                  {"Label", Tensor({6, 1}, labelled, kI64).WithLengths({4, 2})}};
  };
  const Inputs pairs = tagged({0, 1, 4, 3, 3, 3}, {0, 0, 4, 2, 2, 3});
  ExpectChunks(pairs, {{"chunk_scheme", "IOB"}}, 3, 4, 2);
  ExpectChunks(pairs, {{"chunk_scheme", "IOE"}}, 4, 3, 2);
  ExpectChunks(pairs, {{"excluded_chunk_types", Ints{0}}}, 2, 2, 2);
  ExpectChunks(tagged({0, 1, 2, 3, 8, 7}, {0, 2, 3, 3, 4, 6}), {{"chunk_scheme", "IOBES"}}, 3, 4,
               1);
  ExpectChunks({{"Inference", Tensor({2, 3}, {0, 0, 1, 1, 9, 9}, kI64)},
                {"Label", Tensor({2, 3}, {0, 0, 2, 0, 9, 9}, kI64)},
                {"SeqLength", Int64s({3, 1})}},
               {{"chunk_scheme", "plain"}}, 3, 2, 1);
  ExpectRefused("chunk_eval", pairs, {{"num_chunk_types", 1}}, "expected 0 to 2");
}

}  // namespace
}  // namespace skiff::op_test
