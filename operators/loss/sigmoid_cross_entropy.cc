#include <numbers>

#include "operators/common/axes.h"
#include "operators/common/terms.h"
#include "operators/loss/bodies.h"
#include "operators/loss/family.h"

namespace skiff::ops {
namespace {

struct SigmoidCrossEntropy {
  int64_t ignore_index;
  bool normalize;

  BinaryLabels labels() const { return {static_cast<double>(ignore_index)}; }
};

void InferSigmoidCrossEntropy(const SigmoidCrossEntropy& /*attrs*/, InferContext& ctx) {
  RequireShape(ctx.In("Label"), ctx.In("X").shape);
  ctx.Output("Out", ctx.In("X"));
}

// The number of labels that are not ignored; absent unless the loss is divided by it.
Typed<int64_t> EmitKept(const SigmoidCrossEntropy& attrs, Emitter& emit) {
  if (!attrs.normalize) return {};
  const Operand& label = emit.In("Label");
  const Typed<int64_t> kept = emit.Scratch(DType::kInt64, {1}).As<int64_t>();
  emit.Map(kFloats, 1, CountKeptBody{attrs.labels(), label.numel()}, label, kept);
  return kept;
}

void EmitSigmoidCrossEntropy(const SigmoidCrossEntropy& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  emit.Map(kFloats, x.numel(), SigmoidCrossEntropyBody{attrs.labels()}, emit.Out("Out"), x,
           emit.In("Label"), EmitKept(attrs, emit));
}

// The loss is (1 - Label) × X + softplus(-X), and the weight scales the second term. Before Paddle
// 3, it scales only softplus(-|X|). At X = 0 the loss is log 2, masked and normalised, which gives
// the factor that does the same to the added part.
void WithPositiveWeight(const SigmoidCrossEntropy& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  const auto unweighted = [&](const Term& at) {
    return r.Reapply(r.op().type, {{"X", at}, {"pos_weight", {}}});
  };
  const bool is_early = r.paddle_version() > 0 && r.paddle_version() < 3'000'000;
  const Term term = -(is_early ? x.Then("abs") : x).Then("logsigmoid");
  const Term factor = unweighted(Filled(x, 0)) / Filled(x, std::numbers::ln2);
  r.Output("Out", unweighted(x) + (ExpandLike(r.In("pos_weight"), x) + -1) * term * factor);
}

void EmitSigmoidCrossEntropyGrad(const SigmoidCrossEntropy& attrs, Emitter& emit) {
  if (const Operand& weight = emit.In("pos_weight"))
    Fail(ErrorKind::kUnsupported, "{} is supported only in the forward operator", weight);
  const Operand& x = emit.In("X");
  emit.Map(kFloats, x.numel(), SigmoidCrossEntropyGradBody{attrs.labels()}, emit.Out("X@GRAD"), x,
           emit.In("Label"), EmitKept(attrs, emit), emit.In("Out@GRAD"));
}

// The gradient is w × (sigmoid(x) - label), where w is Out@GRAD, masked and normalised. So w is the
// difference between the gradients at sigmoid(x) = 1 and at sigmoid(x) = 0.
void SigmoidCrossEntropyGradBackward(const SigmoidCrossEntropy& /*attrs*/, Recipe& r) {
  constexpr float kSaturated = 1000;
  const Term x = r.In("X");
  const Term u = r.In("X@GRAD@GRAD");
  const auto gradient_at = [&](float at) {
    return r.Reapply(r.op().type, {{"X", FullLike(x, at)}});
  };
  const Term w = gradient_at(kSaturated) - gradient_at(-kSaturated);
  r.Output("X@GRAD", u * w * x.Then("sigmoid") * (-x).Then("sigmoid"));
  r.Output("Out@GRAD@GRAD", r.Reapply(r.op().type, {{"Out@GRAD", u}}));
}

}  // namespace

void RegisterSigmoidCrossEntropy(OpRegistry& ops) {
  ops.Define<SigmoidCrossEntropy>("sigmoid_cross_entropy_with_logits",
                                  "log(1 + exp(X)) - X × Label, or 0 where the whole part of Label "
                                  "is ignore_index. normalize divides by the "
                                  "number of the other labels. pos_weight scales the loss of a "
                                  "positive label.")
      .Types(kFloats)
      .In("X")
      .In("Label")
      .In("pos_weight", kOptional)
      .Out("Out")
      .Attr("ignore_index", &SigmoidCrossEntropy::ignore_index, -100)
      .Attr("normalize", &SigmoidCrossEntropy::normalize, false)
      .Unfuse(WithPositiveWeight, "pos_weight")
      .Infer(InferSigmoidCrossEntropy)
      .Kernel(EmitSigmoidCrossEntropy)
      .Grad({.of = {"X"}, .reads = {"X", "Label", "pos_weight"}})
      .Kernel(EmitSigmoidCrossEntropyGrad)
      .Backward(SigmoidCrossEntropyGradBackward);
}

}  // namespace skiff::ops
