// The forms in which exported models spell attention.

#include "tests/executor/passes_test.h"

namespace skiff {
namespace {

class AttentionTest : public PassesTest {
 protected:
  static Variable HeadsFirst(const Variable& x) { return Transpose(x, {0, 2, 1, 3}); }

  Variable Scores() { return MatMul(q, HeadsFirst(k), {.transpose_y = true}); }
  Variable Attend(const Variable& shares) { return HeadsFirst(MatMul(shares, v)); }

  Variable q = HeadsFirst(Input({2, 53, 3, 8}));
  Variable k = Input({2, 70, 3, 8});
  Variable v = HeadsFirst(Input({2, 70, 3, 5}));
};

TEST_F(AttentionTest, TakesItsScaleFromTheQueriesTheKeysOrTheScores) {
  const Variable keys = Transpose(k, {0, 2, 3, 1});
  for (const Variable& scores : {Scores(), Scale(Scores(), 0.35f), MatMul(Scale(q, 0.35f), keys),
                                 MatMul(q, Scale(keys, 0.35f))})
    EXPECT_EQ(Optimized({Attend(Softmax(scores))}), "attention");
}

TEST_F(AttentionTest, TakesAMaskOnEitherSide) {
  EXPECT_EQ(Optimized({Attend(Softmax(Add(Scores(), Input({2, 1, 1, 70}))))}), "attention");
  EXPECT_EQ(Optimized({Attend(Softmax(Add(Input({1, 3, 53, 70}), Scores())))}), "attention");
}

TEST_F(AttentionTest, StaysApartIfItsWeightsAreReadOrNormalizedOtherwise) {
  const Variable probabilities = Softmax(Scores());
  EXPECT_EQ(Optimized({Attend(probabilities), probabilities}).find("attention"), std::string::npos);
  EXPECT_EQ(Optimized({Attend(Softmax(Scores(), 2))}).find("attention"), std::string::npos);
}

}  // namespace
}  // namespace skiff
