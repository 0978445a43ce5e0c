// Losses of probabilities that are recipes: bce_loss, log_loss, kldiv_loss, nll_loss and
// cross_entropy2, and label_smooth, which prepares their labels.

#include "operators/common/terms.h"
#include "operators/loss/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

Term AtLeastOf(const Term& x, double least) {
  return Combine("elementwise_max", x, Filled(x, least));
}

void InferBinaryLoss(const NoAttrs& /*attrs*/, InferContext& ctx) {
  RequireSameShape(ctx.In("X"), ctx.In("Label"));
  ctx.Output("Out", ctx.In("X"));
}

void BinaryLossRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  const Term label = RequireLike(r.In("Label"), x);
  const auto log = [](const Term& p) { return AtLeastOf(p.Then("log"), -100); };
  r.Output("Out", (label + -1) * log(1 - x) - label * log(x));
}

// As in Paddle, the gradient at 0 and 1 is large but finite, and so still corrects the prediction.
void BinaryLossGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  r.Output("X@GRAD", r.In("Out@GRAD") * (x - r.In("Label")) / AtLeastOf(x * (1 - x), 1e-12));
}

struct Epsilon {
  float epsilon;
};

void LogLossRecipe(const Epsilon& attrs, Recipe& r) {
  const Term p = r.In("Predicted");
  const Term label = RequireLike(r.In("Labels"), p);
  const auto log = [&](const Term& x) { return (x + attrs.epsilon).Then("log"); };
  r.Output("Loss", (label + -1) * log(1 - p) - label * log(p));
}

void LabelSmoothRecipe(const Epsilon& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term ones = Filled(x, 1);
  const Term prior =
      r.In("PriorDist") ? ExpandLike(Flattened(r.In("PriorDist")), x) : ones / SumAlong(ones, -1);
  r.Output("Out", x * (1 - attrs.epsilon) + prior * attrs.epsilon);
}

enum class Summary : uint8_t { kNone, kSum, kMean, kBatchMean };

struct Divergence {
  Summary reduction;
  bool log_target;
};

void InferDivergence(const Divergence& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireSameShape(x, ctx.In("Target"));
  const bool is_scalar = attrs.reduction != Summary::kNone && x.rank() > 0;
  ctx.Output("Loss", is_scalar ? TensorMeta{x.dtype, ctx.ScalarShape()} : TensorMeta(x));
}

void DivergenceRecipe(const Divergence& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term target = RequireLike(r.In("Target"), x);
  Term loss;
  if (attrs.log_target) {
    loss = target.Then("exp") * (target - x);
  } else {
    const Term is_void = Combine("less_equal", target, Filled(x, 0));
    const Term safe = Select(is_void, Filled(x, 1), target);  // Its gradient must be finite.
    loss = Select(is_void, Filled(x, 0), safe * (safe.Then("log") - x));
  }
  if (attrs.reduction == Summary::kBatchMean) loss = loss.Then("reduce_mean", {{"dim", Dims{0}}});
  if (attrs.reduction == Summary::kMean) loss = loss.Then("mean");
  r.Output("Loss", attrs.reduction == Summary::kNone ? loss : SumOfAll(loss));
}

// Hard labels, in a shape like that of the scores but with one class.
class HardLabels {
 public:
  HardLabels(const Term& labels, int64_t ignore_index, int64_t axis) : axis_(axis) {
    const Term wide = CastTo(labels, DType::kInt64);
    is_kept_ = Combine("not_equal", wide, Filled(wide, static_cast<double>(ignore_index)));
    classes_ = WithoutWrapping(Select(is_kept_, wide, Filled(wide, 0)));
  }

  // Each label's score, or 0 if the label is ignored.
  Term Pick(const Term& scores) const {
    const Term picked = scores.recipe().Apply(
        "take_along_axis", {{"Input", scores}, {"Index", classes_}}, {{"Axis", axis_}});
    return Select(is_kept_, picked, Filled(picked, 0));
  }

 private:
  int64_t axis_;
  Term is_kept_, classes_;
};

// A term with the shape that `HardLabels` needs.
Term LabelShape(const Term& scores, int64_t axis) {
  return Filled(SumAlong(scores, axis), 0, DType::kInt64);
}

struct Likelihood {
  int64_t ignore_index;
  Summary reduction = Summary::kNone;
};

void InferNll(const Likelihood& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected rank 2 or more", x, x.shape);
  Shape shape = x.shape;
  shape.erase(shape.begin() + 1);
  RequireShape(ctx.In("Label"), shape);
  RequireShape(ctx.In("Weight"), {x.dim(1)});
  ctx.Output("Out", {x.dtype, attrs.reduction == Summary::kNone ? shape : ctx.ScalarShape()});
  ctx.Output("Total_weight", {x.dtype, ctx.ScalarShape()});
}

void NllRecipe(const Likelihood& attrs, Recipe& r) {
  const Term x = r.In("X");
  const std::vector<AttrDesc> class_axis = {{"axes", Dims{1}}};
  const Term column = CastTo(r.In("Label"), DType::kInt64).Then("unsqueeze2", class_axis);
  const HardLabels labels(RequireLike(column, LabelShape(x, 1)), attrs.ignore_index, 1);
  const Term ones = Filled(x, 1);
  const Term weights =
      labels.Pick(r.In("Weight") ? Combine("elementwise_mul", ones, r.In("Weight"), 1) : ones);
  const Term losses = -labels.Pick(x) * weights;
  const Term total = SumOfAll(weights);
  if (attrs.reduction == Summary::kNone) {
    r.Output("Out", losses.Then("squeeze2", class_axis));
    r.Output("Total_weight", Filled(total, 0));
    return;
  }
  const Term divisor = Select(total.Then("logical_not"), Filled(total, 1), total);
  r.Output("Out",
           attrs.reduction == Summary::kMean ? SumOfAll(losses) / divisor : SumOfAll(losses));
  r.Output("Total_weight", total);
}

void InferCrossEntropy2(const Likelihood& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() > 0, "{} is a scalar, expected rank 1 or more", x);
  Shape shape = x.shape;
  shape.back() = 1;
  ctx.Output("Y", {x.dtype, ctx.In("Label").shape, x.lod});
  ctx.Output("MatchX", {x.dtype, shape});
}

void CrossEntropy2Recipe(const Likelihood& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term column = ReshapeLike(CastTo(r.In("Label"), DType::kInt64), LabelShape(x, -1));
  r.Output("Y", r.Reapply("cross_entropy", {}));
  r.Output("MatchX", HardLabels(column, attrs.ignore_index, -1).Pick(x));
  r.Output("XShape", r.Apply("flatten_contiguous_range", {{"X", x}},
                             {{"start_axis", 0}, {"stop_axis", 0}}, "XShape"));
}

}  // namespace

void RegisterLikelihoods(OpRegistry& ops) {
  ops.Define("bce_loss", "-Label × log X - (1 - Label) × log(1 - X), with no log below -100.")
      .Types(kFloats)
      .In("X")
      .In("Label")
      .Out("Out")
      .Infer(InferBinaryLoss)
      .Recipe(BinaryLossRecipe)
      .Grad({.of = {"X"}, .reads = {"X", "Label"}})
      .Recipe(BinaryLossGrad);

  ops.Define<Epsilon>("log_loss", "As bce_loss, but with epsilon added before each logarithm.")
      .Types(kFloats)
      .In("Predicted")
      .In("Labels")
      .Out("Loss")
      .Attr("epsilon", &Epsilon::epsilon, kRequired)
      .Infer([](const Epsilon&, InferContext& ctx) { ctx.Output("Loss", ctx.In("Predicted")); })
      .Recipe(LogLossRecipe);

  ops.Define<Epsilon>("label_smooth",
                      "(1 - epsilon) × X + epsilon × PriorDist, which by default is uniform along "
                      "the last axis.")
      .Types(kFloats)
      .In("X")
      .In("PriorDist", kOptional)
      .Out("Out")
      .Attr("epsilon", &Epsilon::epsilon, 0)
      .Infer(InferLikeX)
      .Recipe(LabelSmoothRecipe);

  ops.Define<Divergence>(
         "kldiv_loss",
         "Target × (log Target - X), or 0 where Target is not positive. With "
         "log_target, Target is a logarithm. batchmean divides the sum by the rows.")
      .Types(kFloats)
      .In("X")
      .In("Target")
      .Out("Loss")
      .Choice("reduction", &Divergence::reduction,
              {{"mean", Summary::kMean},
               {"batchmean", Summary::kBatchMean},
               {"sum", Summary::kSum},
               {"none", Summary::kNone}})
      .Attr("log_target", &Divergence::log_target, false)
      .Infer(InferDivergence)
      .Recipe(DivergenceRecipe);

  ops.Define<Likelihood>("nll_loss",
                         "-Weight[Label] × X[Label] along axis 1, or 0 where Label is "
                         "ignore_index. The mean divides by Total_weight, unless that is 0.")
      .Types(kFloats)
      .In("X")
      .In("Label", {.types = kIndices})
      .In("Weight", {.rank = 1, .optional = true})
      .Out("Out")
      .Out("Total_weight", kOptional)
      .Attr("ignore_index", &Likelihood::ignore_index, -100)
      .Choice("reduction", &Likelihood::reduction,
              {{"mean", Summary::kMean}, {"sum", Summary::kSum}, {"none", Summary::kNone}})
      .Infer(InferNll)
      .Recipe(NllRecipe);

  ops.Define<Likelihood>("cross_entropy2",
                         "cross_entropy of hard labels, with the probability of each as MatchX.")
      .Types(kFloats)
      .In("X")
      .In("Label", {.types = kIndices})
      .Out("Y")
      .Out("MatchX", kOptional)
      .Out("XShape", kOptional)
      .Attr("ignore_index", &Likelihood::ignore_index, -100)
      .Infer(InferCrossEntropy2)
      .Recipe(CrossEntropy2Recipe);
}

}  // namespace skiff::ops
