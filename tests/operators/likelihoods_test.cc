// The losses of probabilities that are recipes, and label_smooth.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Likelihoods, BinaryLossIsFiniteForACertainMistake) {
  ExpectOut("bce_loss", {{"X", Vector({0.25, 0.5})}, {"Label", Vector({0.5, 1})}}, {},
            Vector({-std::log(0.25 * 0.75) / 2, std::numbers::ln2}));
  EXPECT_TRUE(CheckOutput({"bce_loss",
                           {{"X", Vector({0, 1})}, {"Label", Vector({1, 1})}},
                           {},
                           {{"Out", Vector({100, 0})}}}));
  ExpectRefused("bce_loss", {{"X", Zeros({2})}, {"Label", Zeros({1})}}, {}, "[1]");
}

TEST(Likelihoods, PositiveWeightFollowsItsRelease) {
  const auto softplus = [](double x) { return std::log1p(std::exp(x)); };
  OpCase test{"sigmoid_cross_entropy_with_logits",
              {{"X", Vector({-1, 2, 1})},
               {"Label", Vector({0.25, 1, -100})},
               {"pos_weight", Vector({3, 5, 2})}},
              {{"normalize", true}},
              {{"Out", Vector({(3 * softplus(1) - 0.75) / 2, 5 * softplus(-2) / 2, 0})}}};
  ExpectOutput(test);
  test.paddle_version = 2'006'002;
  test.outputs = {{"Out", Vector({(3 * softplus(-1) + 0.25) / 2, 5 * softplus(-2) / 2, 0})}};
  ExpectOutput(test);
}

TEST(Likelihoods, LogLossAddsEpsilon) {
  ExpectOutput({"log_loss",
                {{"Predicted", Tensor({2, 1}, {0.25, 0.5})}, {"Labels", Tensor({2, 1}, {1, 0})}},
                {{"epsilon", 0.25f}},
                {{"Loss", Tensor({2, 1}, {std::numbers::ln2, -std::log(0.75)})}}});
}

TEST(Likelihoods, LabelSmoothMixesInAPrior) {
  const LoDTensor x = Tensor({2, 2}, {1, 0, 0, 1});
  ExpectOut("label_smooth", {{"X", x}}, {{"epsilon", 0.5f}},
            Tensor({2, 2}, {0.75, 0.25, 0.25, 0.75}));
  ExpectOut("label_smooth", {{"X", x}, {"PriorDist", Tensor({1, 2}, {0.2, 0.8})}},
            {{"epsilon", 0.5f}}, Tensor({2, 2}, {0.6, 0.4, 0.1, 0.9}));
}

TEST(Likelihoods, DivergenceSkipsTargetsThatAreNotPositive) {
  const Inputs in = {{"X", Tensor({1, 2}, {-1, 3})}, {"Target", Tensor({1, 2}, {2, -1})}};
  const double loss = 2 * (std::numbers::ln2 + 1);
  ExpectOutput({"kldiv_loss", in, {{"reduction", "none"}}, {{"Loss", Tensor({1, 2}, {loss, 0})}}});
  ExpectOutput({"kldiv_loss", in, {}, {{"Loss", Vector({loss / 2})}}});
  ExpectOutput({"kldiv_loss", in, {{"reduction", "batchmean"}}, {{"Loss", Vector({loss})}}});
  ExpectOutput({"kldiv_loss",
                in,
                {{"reduction", "sum"}, {"log_target", true}},
                {{"Loss", Vector({3 * std::exp(2) - 4 * std::exp(-1)})}}});
}

TEST(Likelihoods, NllWeighsClassesAndIgnoresOne) {
  const LoDTensor x = Counting({1, 2, 3});
  const LoDTensor label = Tensor({1, 3}, {1, -100, 0}, kI64);
  ExpectOutput({"nll_loss",
                {{"X", x}, {"Label", label}, {"Weight", Vector({1, 3})}},
                {},
                {{"Out", Vector({-15.0 / 4})}, {"Total_weight", Vector({4})}}});
  ExpectOut("nll_loss", {{"X", x}, {"Label", label}}, {{"reduction", "none"}},
            Tensor({1, 3}, {-4, 0, -3}));
  ExpectOut("nll_loss", {{"X", x}, {"Label", Zeros({1, 3}, kI64)}}, {{"ignore_index", 0}},
            Vector({0}));
  ExpectRefused("nll_loss", {{"X", x}, {"Label", Tensor({1, 3}, {0, -1, 0}, kI64)}}, {}, "outside");
}

TEST(Likelihoods, HardLabelsMayBeBytes) {
  ExpectOutput({"softmax_with_cross_entropy",
                {{"Logits", Zeros({1, 3})}, {"Label", Tensor({1, 1}, {2}, DType::kUint8)}},
                {},
                {{"Loss", Tensor({1, 1}, {std::log(3)})}}});
}

TEST(Likelihoods, CrossEntropy2GivesTheMatchedProbability) {
  ExpectOutput({"cross_entropy2",
                {{"X", Tensor({2, 2}, {0.75, 0.25, 0.5, 0.5})}, {"Label", Vector({1, 7}, kI64)}},
                {{"ignore_index", 7}},
                {{"Y", Vector({std::log(4), 0})}, {"MatchX", Tensor({2, 1}, {0.25, 0})}}});
}

TEST(Likelihoods, HierarchicalSigmoidFollowsThePathToEachClass) {
  const auto loss = [](double logit) { return std::log1p(std::exp(logit)); };
  const Inputs in = {{"X", Tensor({2, 1}, {1, 2})},
                     {"W", Tensor({2, 1}, {0.5, -1})},
                     {"Bias", Tensor({2, 1}, {0.25, 3})},
                     {"Label", Tensor({2, 1}, {0, 1}, kI64)}};
  // Of three classes, the first is the root's right child. The second is left of its left child.
  const LoDTensor out = Tensor({2, 1}, {loss(-0.75) + std::numbers::ln2, loss(1) + loss(1.25)});
  ExpectOut("hierarchical_sigmoid", in, {{"num_classes", 3}}, out);
  Inputs with_paths = in;
  with_paths.push_back({"PathTable", Tensor({2, 2}, {0, -1, 0, 1}, kI64)});
  with_paths.push_back({"PathCode", Tensor({2, 2}, {1, -1, 0, 0}, kI64)});
  ExpectOut("hierarchical_sigmoid", with_paths, {}, out);
  ExpectRefused("hierarchical_sigmoid", {in[0], in[1], {"Label", Tensor({2, 1}, {0, 3}, kI64)}},
                {{"num_classes", 3}}, "outside");
}

}  // namespace
}  // namespace skiff::op_test
