// Operators on sequences of tokens, and the losses that train a network to label sequences. The
// losses are held to sums over every path.

#include <functional>

#include "tests/operators/sequences.h"

namespace skiff::op_test {
namespace {

LoDTensor TokenColumn(const Doubles& tokens, const Dims& lengths, DType dtype = kI64) {
  return Tensor({std::ssize(tokens), 1}, tokens, dtype).WithLengths(lengths);
}

// Σ exp(score(path)) over all paths of `steps` steps, each of which is one of `choices`.
double SumOverPaths(int64_t steps, int64_t choices,
                    const std::function<double(const Dims&)>& score) {
  Dims path(steps);
  double sum = 0;
  for (int64_t carry = 0; carry < steps;) {
    sum += std::exp(score(path));
    for (carry = 0; carry < steps && ++path[carry] == choices; ++carry) path[carry] = 0;
  }
  return sum;
}

TEST(SequenceEnumerate, PadsAtTheEndOfEachSequence) {
  ExpectOut("sequence_enumerate", {{"X", TokenColumn({1, 2, 3, 4}, {3, 0, 1})}},
            {{"win_size", 2}, {"pad_value", 9}},
            Tensor({4, 2}, {1, 2, 2, 3, 3, 9, 4, 9}, kI64).WithLengths({3, 0, 1}));
}

TEST(SequenceErase, ShortensTheLastLevel) {
  const auto nested = [](const Doubles& tokens, const Dims& lengths) {
    return TokenColumn(tokens, lengths, kI32).WithLoD(LoD::FromLengths({{1, 2}, lengths}));
  };
  ExpectOut("sequence_erase", {{"X", nested({1, 2, 5, 2, 3}, {2, 1, 2})}}, {{"tokens", Ints{2, 5}}},
            nested({1, 3}, {1, 0, 1}));
  ExpectRefused("sequence_erase", {{"X", Zeros({2, 1}, kI32)}}, {}, "has no LoD");
}

TEST(EditDistance, CountsInsertionsDeletionsAndReplacements) {
  const LoDTensor hypotheses = TokenColumn({1, 2, 3, 4, 7}, {4, 0, 1});
  const Inputs ragged = {{"Hyps", hypotheses},
                         {"Refs", TokenColumn({2, 3, 5, 6, 1, 1}, {4, 2, 0})}};
  ExpectOutput({"edit_distance",
                ragged,
                {},
                {{"Out", Tensor({3, 1}, {3, 2, 1})}, {"SequenceNum", Vector({3}, kI64)}}});
  ExpectOut("edit_distance",
            {{"Hyps", Tensor({1, 3}, {1, 2, 9}, kI64)},
             {"Refs", Tensor({1, 4}, {1, 3, 2, 9}, kI64)},
             {"HypsLength", Vector({2}, kI64)},
             {"RefsLength", Vector({4}, kI64)}},
            {{"normalized", true}}, Tensor({1, 1}, {0.5}));
  ExpectRefused("edit_distance", ragged, {{"normalized", true}}, "is empty");
  ExpectRefused("edit_distance", {{"Hyps", hypotheses}, {"Refs", TokenColumn({1}, {1})}}, {},
                "has 3 sequences");
}

TEST(SequenceSlice, TakesARangeOfEachSequence) {
  const LoDTensor x = Ragged({3, 0, 2}, {2});
  const auto inputs = [&](const Doubles& lengths) {
    return Inputs{{"X", x},
                  {"Offset", Tensor({3, 1}, {1, 0, 0}, kI64)},
                  {"Length", Tensor({3, 1}, lengths, kI64)}};
  };
  ExpectOut("sequence_slice", inputs({2, 0, 1}), {}, Rows(x, {1, 2, 3}).WithLengths({2, 0, 1}));
  ExpectRefused("sequence_slice", inputs({3, 0, 1}), {}, "too few for 3 from the offset 1");
}

TEST(SequenceScatter, AddsEachSequenceToItsRow) {
  const auto inputs = [](const Doubles& ids) {
    return Inputs{{"X", Counting({3, 2})},
                  {"Ids", TokenColumn(ids, {2, 0, 1})},
                  {"Updates", TokenColumn({10, 20, 40}, {2, 0, 1}, kF32)}};
  };
  ExpectOut("sequence_scatter", inputs({1, 1, 0}), {}, Tensor({3, 2}, {1, 32, 3, 4, 45, 6}));
  ExpectRefused("sequence_scatter", inputs({2, 1, 0}), {}, "outside the extents [3, 2]");
}

TEST(RowConv, LooksAheadWithinEachSequence) {
  const Doubles filter = {1, 2, 10, 20};
  ExpectOut("row_conv",
            {{"X", Counting({3, 2}).WithLengths({2, 0, 1})}, {"Filter", Tensor({2, 2}, filter)}},
            {}, Tensor({3, 2}, {31, 84, 3, 8, 5, 12}).WithLengths({2, 0, 1}));
  ExpectOut("row_conv",
            {{"X", Counting({2, 2, 2}, kF64)}, {"Filter", Tensor({2, 2}, filter, kF64)}}, {},
            Tensor({2, 2, 2}, {31, 84, 3, 8, 75, 172, 7, 16}, kF64));
  ExpectRefused("row_conv", {{"X", Zeros({1, 2, 3})}, {"Filter", Zeros({2, 2})}}, {}, "[?, 3]");
}

// There are 3 classes, of which 1 is the blank.
double CtcLossByPaths(int64_t steps, const Dims& labels,
                      const std::function<double(int64_t, int64_t)>& logit) {
  const auto score = [&](const Dims& path) {
    double sum = 0;
    for (int64_t t = 0; t < steps; ++t) sum += logit(t, path[t]);
    return sum;
  };
  const auto score_if_right = [&](const Dims& path) {
    Dims text = path;
    text.erase(std::ranges::unique(text).begin(), text.end());
    std::erase(text, 1);
    return text == labels ? score(path) : -kInfinity;
  };
  return std::log(SumOverPaths(steps, 3, score) / SumOverPaths(steps, 3, score_if_right));
}

TEST(WarpCtc, SumsOverAlignmentsOfAPaddedBatch) {
  const LoDTensor logits = RandomTensor(kF32, {4, 3, 3});
  const auto loss = [&](int64_t n, int64_t steps, const Dims& labels) {
    return CtcLossByPaths(steps, labels,
                          [&](int64_t t, int64_t c) { return At(logits, {t, n, c}); });
  };
  const auto inputs = [&](const Doubles& steps, const Doubles& counts) {
    return Inputs{{"Logits", logits},
                  {"Label", Tensor({3, 2}, {2, 2, 0, 2, -1, -1}, kI32)},
                  {"LogitsLength", Vector(steps, kI64)},
                  {"LabelLength", Vector(counts, kI64)}};
  };
  const OpCase test{
      "warpctc",
      inputs({4, 3, 2}, {2, 2, 0}),
      {{"blank", 1}},
      {{"Loss", Tensor({3, 1}, {loss(0, 4, {2, 2}), loss(1, 3, {0, 2}), loss(2, 2, {})})}}};
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
  ExpectRefused("warpctc", inputs({4, 3, 2}, {2, 2, 1}), {}, "[0, 3) in the sequence at index 2");
  ExpectRefused("warpctc", inputs({5, 3, 2}, {2, 2, 0}), {}, "outside [0, 5)");
  ExpectRefused("warpctc", test.inputs, {{"blank", 3}}, "has 3 classes");
}

TEST(WarpCtc, GivesNoLossWhereTheLabelsCannotFit) {
  const LoDTensor logits = Ragged({2, 3}, {3}, kF64);
  const double loss =
      CtcLossByPaths(3, {0}, [&](int64_t t, int64_t c) { return At(logits, {2 + t, c}); });
  const OpCase test{"warpctc",
                    {{"Logits", logits}, {"Label", TokenColumn({2, 2, 0}, {2, 1}, kI32)}},
                    {{"blank", 1}},
                    {{"Loss", Tensor({2, 1}, {0, loss}, kF64)}}};
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
}

TEST(WarpCtc, NormalizesOnlyTheGradientByTimes) {
  // With no labels, the only alignment is all blanks.
  const OpCase test{
      .type = "warpctc",
      .inputs = {{"Logits", Zeros({2, 2}).WithLengths({2})}, {"Label", TokenColumn({}, {0}, kI32)}},
      .attrs = {{"norm_by_times", true}},
      .outputs = {{"Loss", Tensor({1, 1}, {std::log(4)})}},
      .gradients = {{"Logits", Tensor({2, 2}, {-0.25, 0.25, -0.25, 0.25}).WithLengths({2})}},
      .surrogate_gradient = true};
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
}

TEST(WarpRnnt, SumsOverPathsThroughTheLattice) {
  const LoDTensor labels = Tensor({2, 2}, {2, 1, 1, -1}, kI32);
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {2, 3, 3, 3}, 0, -2, 0);
    const auto loss = [&](int64_t n, int64_t steps, int64_t count) {
      return -std::log(SumOverPaths(steps + count, 2, [&](const Dims& emits_label) {
        Dims at = {n, 0, 0, 0};
        double sum = 0;
        for (const int64_t emits : emits_label) {
          if (at[1] == steps || at[2] + emits > count) return -kInfinity;
          at[3] = emits == 1 ? static_cast<int64_t>(At(labels, {n, at[2]})) : 0;
          sum += At(x, at);
          ++at[1 + emits];
        }
        return sum;
      }));
    };
    OpCase test{"warprnnt",
                {{"input", x},
                 {"label", labels},
                 {"input_lengths", Vector({3, 2}, kI32)},
                 {"label_lengths", Vector({2, 1}, kI32)}},
                {},
                {{"loss", Vector({loss(0, 3, 2), loss(1, 2, 1)}, dtype)}}};
    EXPECT_TRUE(CheckOutput(test));
    EXPECT_TRUE(CheckGrad(test));
    test.inputs[3].tensor = Vector({2, 2}, kI32);
    ExpectRefused("warprnnt", test.inputs, {}, "in the sequence at index 1");
  }
}

TEST(WarpRnnt, FavoursLabelsWithFastEmit) {
  const LoDTensor one = Vector({1}, kI32);
  EXPECT_TRUE(CheckGrad({.type = "warprnnt",
                         .inputs = {{"input", Zeros({1, 1, 2, 2})},
                                    {"label", one.Reshaped({1, 1})},
                                    {"input_lengths", one},
                                    {"label_lengths", one}},
                         .attrs = {{"fastemit_lambda", 0.5f}},
                         .outputs = {{"loss", Vector({0})}},
                         .gradients = {{"input", Tensor({1, 1, 2, 2}, {0, -1.5, -1, 0})}},
                         .surrogate_gradient = true}));
}

TEST(LinearChainCrf, ComparesTheLabelsWithAllPaths) {
  const LoDTensor emission = RandomTensor(kF32, {6, 3});
  const LoDTensor transition = RandomTensor(kF32, {5, 3}, 1);
  const auto loss = [&](int64_t first, const Dims& labels) {
    const auto score = [&](const Dims& path) {
      double sum = At(transition, {1, path.back()});
      for (int64_t t = 0; t < std::ssize(path); ++t)
        sum += At(emission, {first + t, path[t]}) +
               At(transition, {t == 0 ? 0 : 2 + path[t - 1], path[t]});
      return sum;
    };
    return std::log(SumOverPaths(std::ssize(labels), 3, score)) - score(labels);
  };
  const LoDTensor labels = TokenColumn({2, 0, 1, 1, 0, 0}, {4, 0, 2});
  OpCase ragged{
      "linear_chain_crf",
      {{"Emission", emission.WithLoD(labels.lod())}, {"Transition", transition}, {"Label", labels}},
      {},
      {{"LogLikelihood", Tensor({3, 1}, {loss(0, {2, 0, 1, 1}), 0, loss(4, {0, 0})})}}};
  const OpCase padded{"linear_chain_crf",
                      {{"Emission", emission.Reshaped({2, 3, 3})},
                       {"Transition", transition},
                       {"Label", labels.Reshaped({2, 3})},
                       {"Length", Vector({3, 1}, kI64)}},
                      {},
                      {{"LogLikelihood", Tensor({2, 1}, {loss(0, {2, 0, 1}), loss(3, {1})})}}};
  for (const OpCase& test : {ragged, padded}) {
    EXPECT_TRUE(CheckOutput(test));
    EXPECT_TRUE(CheckGrad(test));
  }
  ragged.inputs[2].tensor = TokenColumn({3, 0, 1, 1, 0, 0}, {4, 0, 2});
  ExpectRefused("linear_chain_crf", ragged.inputs, {}, "holds 3, expected 0 to 2");
}

}  // namespace
}  // namespace skiff::op_test
