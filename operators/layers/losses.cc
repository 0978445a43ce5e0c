// The layer functions for losses and accuracy.

#include "framework/check.h"
#include "operators/layers/append.h"
#include "skiff/layers.h"

namespace skiff::layers {
namespace {

void RequireSameShape(const char* loss, const Variable& x, const Variable& target) {
  const std::optional<TensorMeta>& given = x.meta();
  const std::optional<TensorMeta>& wanted = target.meta();
  if (!given || !wanted) return;
  Require(MayBeEqual(given->shape, wanted->shape),
          R"({}: "{}" has the shape {}, but the target "{}" has {})", loss, x.name(), given->shape,
          target.name(), wanted->shape);
}

bool IsSoft(const Variable& label) { return !DTypeSet(kIndices).contains(TypeOf(label)); }

}  // namespace

Variable SquaredError(const Variable& x, const Variable& target) {
  RequireSameShape("SquaredError", x, target);
  return Square(x - target);
}

Variable SmoothL1(const Variable& x, const Variable& target, float delta) {
  RequireSameShape("SmoothL1", x, target);
  return Binary("huber_loss", x, target, {{"delta", delta}});
}

Variable SoftmaxCrossEntropy(const Variable& logits, const Variable& label, int axis) {
  Builder& builder = logits.builder();
  const std::string loss = builder.NewName("softmax_with_cross_entropy", ".tmp_1");
  Append(builder, "softmax_with_cross_entropy", {{"Logits", logits}, {"Label", label}},
         {{"soft_label", IsSoft(label)}, {"axis", axis}}, {{"Loss", {loss}}});
  return builder.Var(loss);
}

Variable CrossEntropy(const Variable& probabilities, const Variable& label) {
  return Append(label.builder(), "cross_entropy", {{"X", probabilities}, {"Label", label}},
                {{"soft_label", IsSoft(label)}});
}

Variable SigmoidCrossEntropy(const Variable& logits, const Variable& label) {
  return Append(logits.builder(), "sigmoid_cross_entropy_with_logits",
                {{"X", logits}, {"Label", label}}, {});
}

Variable Accuracy(const Variable& scores, const Variable& label, int k) {
  const TopKResult best = TopK(scores, k);
  return Append(scores.builder(), "accuracy",
                {{"Out", best.values}, {"Indices", best.indices}, {"Label", label}}, {});
}

}  // namespace skiff::layers
