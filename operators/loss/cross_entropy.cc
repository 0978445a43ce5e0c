// softmax_with_cross_entropy, and cross_entropy, which is the same without the softmax.

#include "operators/common/axes.h"
#include "operators/index/checks.h"
#include "operators/loss/bodies.h"
#include "operators/loss/family.h"
#include "operators/norm/bodies.h"
#include "operators/norm/softmax.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

constexpr int64_t kIgnoreIndex = -100;

struct CrossEntropy {
  // The operator's slots. Its gradient reads `probabilities`, an output if it is not `scores`.
  const char* scores;
  const char* probabilities;
  const char* loss;

  bool soft_label = false;
  int64_t ignore_index = kIgnoreIndex;
  int64_t axis = -1;
  bool use_softmax = false;

  bool OutputsProbabilities() const { return std::string_view(scores) != probabilities; }
  int Axis(const Operand& x) const { return NormalizeAxis("axis", axis, x.rank()); }
};

// Checks the labels against the scores. The loss is shaped like hard labels.
Shape LossShape(const CrossEntropy& attrs, const Operand& x, const Operand& label) {
  const int axis = attrs.Axis(x);
  Require(x.dim(axis).MayBeAtLeast(1), "{} has the shape {}, expected at least one class", x,
          x.shape);
  const DType kind = WideType(label.dtype);  // The kernels get narrow labels in this type.
  if (attrs.soft_label ? kind != WideType(x.dtype) : !DTypeSet(kIndices).contains(kind)) {
    Fail(ErrorKind::kType, "{} is {}, but with soft_label = {} it must be {}", label, label.dtype,
         attrs.soft_label, attrs.soft_label ? ToString(x.dtype) : ToString(DTypeSet(kIndices)));
  }
  Shape shape = x.shape;
  if (!attrs.soft_label && label.rank() == x.rank() - 1) {
    shape.erase(shape.begin() + axis);
  } else {
    shape[static_cast<size_t>(axis)] = 1;
  }
  RequireShape(label, attrs.soft_label ? x.shape : shape);
  return shape;
}

void InferCrossEntropy(const CrossEntropy& attrs, InferContext& ctx) {
  const Operand& x = ctx.In(attrs.scores);
  ctx.Output(attrs.loss, {x.dtype, LossShape(attrs, x, ctx.In("Label")), x.lod});
  if (attrs.OutputsProbabilities()) ctx.Output(attrs.probabilities, x);
}

// Emits the check of the labels, and then `Body` for each row of `p` along the class axis.
template <typename Body, typename... Rest>
void EmitLines(const CrossEntropy& attrs, Emitter& emit, const Operand& p, const Operand& out,
               const Rest&... rest) {
  const Operand& label = emit.In("Label");
  const AroundAxis classes = Around(p, attrs.Axis(p));
  if (!attrs.soft_label) CheckIndices(emit, label, classes.size, attrs.ignore_index);
  const Body body{{{classes}, attrs.ignore_index, attrs.use_softmax}};
  Visit(kLabels, label.dtype, [&]<typename Label>() {
    emit.Map(kFloats, classes.outer * classes.inner, body, out, p, label.As<Label>(), rest...);
  });
}

void EmitCrossEntropy(const CrossEntropy& attrs, Emitter& emit) {
  const Operand& x = emit.In(attrs.scores);
  if (attrs.use_softmax) {
    const AroundAxis classes = Around(x, attrs.Axis(x));
    emit.Map(kFloats, classes.outer * classes.inner, SoftmaxBody{{classes}}, x,
             emit.Out("Softmax"));
  } else if (attrs.OutputsProbabilities()) {
    emit.View(emit.Out("Softmax"), x.address);
  }
  const Operand& p = attrs.use_softmax ? emit.Out("Softmax") : x;
  EmitLines<CrossEntropyBody>(attrs, emit, p, emit.Out(attrs.loss), x);
}

bool EmitFastCrossEntropy(const CrossEntropy& attrs, Emitter& emit) {
  const Operand& logits = emit.In("Logits");
  const AroundAxis lines = Around(logits, attrs.Axis(logits));
  if (!attrs.use_softmax || !TryFastSoftmax(emit, lines, logits, emit.Out("Softmax"))) return false;
  EmitLines<CrossEntropyBody>(attrs, emit, emit.Out("Softmax"), emit.Out("Loss"), logits);
  return true;
}

void InferSoftmaxCrossEntropyGrad(const CrossEntropy& attrs, InferContext& ctx) {
  const Operand& p = ctx.In("Softmax");
  RequireShape(ctx.In("Loss@GRAD"), LossShape(attrs, p, ctx.In("Label")));
  RequireShape(ctx.In("Softmax@GRAD"), p.shape);
  ctx.Output("Logits@GRAD", p);
}

void EmitCrossEntropyGrad(const CrossEntropy& attrs, Emitter& emit) {
  EmitLines<CrossEntropyGradBody>(
      attrs, emit, emit.In(attrs.probabilities), emit.Out(GradName(attrs.scores)),
      emit.In(GradName(attrs.loss)),
      attrs.OutputsProbabilities() ? emit.In("Softmax@GRAD") : Operand());
}

// Differentiates the formulas at `CrossEntropyGradBody`. Only the gradient operator can read hard
// labels, so it is applied to other probabilities wherever their weights are needed.
void CrossEntropyGradBackward(const CrossEntropy& attrs, Recipe& r) {
  const std::string p_slot = attrs.probabilities;
  const std::string d_loss_slot = GradName(attrs.loss);
  const Term u = r.In(GradName(GradName(attrs.scores)));
  const Term p = r.In(p_slot);
  const Term d_loss = r.In(d_loss_slot);
  const Term d_p = r.In("Softmax@GRAD");
  const auto gradient = [&](const Term& at, const Term& of_loss, const Term& of_p = {}) {
    return r.Reapply(r.op().type, {{p_slot, at}, {d_loss_slot, of_loss}, {"Softmax@GRAD", of_p}});
  };
  const auto sum = [&](const Term& x) {
    return x.Then("reduce_sum", {{"dim", Dims{attrs.axis}}, {"keep_dim", true}});
  };

  Term to_p;
  if (d_loss) {
    r.Output(GradName(d_loss_slot), ReshapeLike(sum(u * gradient(p, FullLike(d_loss, 1))), d_loss));
    to_p = attrs.use_softmax ? gradient(u, d_loss) - gradient(FullLike(p, 0), d_loss)  // u Σ t
                             : -u * gradient(p * p, d_loss);                           // u t / p²
  }
  if (d_p) {
    r.Output("Softmax@GRAD@GRAD", attrs.use_softmax ? gradient(p, {}, u) : u);
    if (attrs.use_softmax) to_p = to_p + u * (d_p - sum(p * d_p)) - d_p * sum(p * u);
  }
  r.Output(GradName(p_slot), to_p);
}

}  // namespace

void RegisterCrossEntropies(OpRegistry& ops) {
  ops.Define<CrossEntropy>("softmax_with_cross_entropy",
                           "The Softmax of Logits along axis, and its cross_entropy with Label. "
                           "Without use_softmax they are probabilities.",
                           {.scores = "Logits", .probabilities = "Softmax", .loss = "Loss"})
      .Types(kFloats)
      .In("Logits")
      .In("Label", {.types = kLabels})
      .Out("Softmax")
      .Out("Loss")
      .Attr("soft_label", &CrossEntropy::soft_label, false)
      .Attr("use_softmax", &CrossEntropy::use_softmax, true)
      .Attr("ignore_index", &CrossEntropy::ignore_index, kIgnoreIndex)
      .Attr("axis", &CrossEntropy::axis, -1)
      .Ignore("numeric_stable_mode")
      .Neutral("softmax_switch", true)  // The name of use_softmax in Paddle 2.0.
      .Infer(InferCrossEntropy)
      .Kernel(EmitCrossEntropy)
      .Fast(EmitFastCrossEntropy)
      .Grad({.of = {"Logits"}, .reads = {"Label", "Softmax"}, .from = {"Loss", "Softmax"}})
      .Infer(InferSoftmaxCrossEntropyGrad)
      .Kernel(EmitCrossEntropyGrad)
      .Backward(CrossEntropyGradBackward);

  ops.Define<CrossEntropy>("cross_entropy",
                           "-log X[Label] along the last axis, or 0 where Label is ignore_index. "
                           "With soft_label, -Σ Label × log X.",
                           {.scores = "X", .probabilities = "X", .loss = "Y"})
      .Types(kFloats)
      .In("X")
      .In("Label", {.types = kLabels})
      .Out("Y")
      .Attr("soft_label", &CrossEntropy::soft_label, false)
      .Attr("ignore_index", &CrossEntropy::ignore_index, kIgnoreIndex)
      .Infer(InferCrossEntropy)
      .Kernel(EmitCrossEntropy)
      .Grad({.of = {"X"}, .reads = {"X", "Label"}})
      .Kernel(EmitCrossEntropyGrad)
      .Backward(CrossEntropyGradBackward);
}

}  // namespace skiff::ops
