// cumprod and logcumsumexp, and the linear recurrence that gives their gradients of every order.

#include "operators/common/terms.h"
#include "operators/reduce/along.h"
#include "operators/reduce/family.h"
#include "operators/reduce/scan_bodies.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct LinearScan : Along {
  float initial = 0;
};

void InferLinearScan(const LinearScan& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  attrs.Axis(x);
  RequireShape(ctx.In("Addend"), x.shape);
  ctx.Output("Out", x);
}

void EmitLinearScan(const LinearScan& attrs, Emitter& emit) {
  const AroundAxis lines = attrs.Lines(emit.In("X"));
  emit.Map(kScanned, lines.outer * lines.inner,
           LinearScanBody{{lines, attrs.reverse}, attrs.initial}, emit.Out("Out"), emit.In("X"),
           emit.In("Addend"));
}

// The scan that runs against the direction of `attrs`, and starts from zero.
Term ScanBack(const Along& attrs, const Term& factors, const Term& addends) {
  return factors.recipe().Apply("linear_scan", {{"X", factors}, {"Addend", addends}},
                                {{"axis", attrs.axis}, {"reverse", !attrs.reverse}});
}

// The gradient of state j + 1 is that of addend j, and obeys the same recurrence backwards. Nothing
// is divided, so factors of zero are no special case.
void LinearScanGrad(const LinearScan& attrs, Recipe& r) {
  const Term d_next = ScanBack(attrs, r.In("X"), r.In("Out@GRAD"));
  r.Output("X@GRAD", d_next * r.In("Out"));
  r.Output("Addend@GRAD", d_next);
}

void CumProdRecipe(const Along& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term before =
      x.Then("linear_scan", {{"axis", attrs.axis}, {"reverse", attrs.reverse}, {"initial", 1.0f}});
  r.Output("Out", attrs.exclusive ? before : before * x);
}

void InferScan(const Along& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  attrs.Axis(x);
  ctx.Output("Out", {x.dtype, attrs.flatten ? Shape{Numel(x.shape)} : x.shape, x.lod});
}

void EmitLogCumSumExp(const Along& attrs, Emitter& emit) {
  const AroundAxis lines = attrs.Lines(emit.In("X"));
  emit.Map(kFloats, lines.outer * lines.inner,
           LogCumSumExpBody{{lines, attrs.reverse}, attrs.exclusive}, emit.Out("Out"),
           emit.In("X"));
}

// With the inclusive results o, element j has the share exp(x[j] - o[j]) of sum j, and the rest is
// that of sum j - 1. Both lie in [0, 1], so nothing overflows.
void LogCumSumExpGrad(const Along& given, Recipe& r) {
  Along attrs = given;
  const Term x = attrs.flatten ? Flattened(r.In("X")) : r.In("X");
  if (attrs.flatten) attrs.axis = 0;
  const Term d = r.In("Out@GRAD");
  const Term log_share =
      x - x.Then("logcumsumexp", {{"axis", attrs.axis}, {"reverse", attrs.reverse}});
  const Term rest = -log_share.Then("expm1");
  const Term d_sum =
      attrs.exclusive ? ScanBack(attrs, rest, d) : ScanBack(attrs, rest, rest * d) + d;
  r.Output("X@GRAD", ReshapeLike(log_share.Then("exp") * d_sum, r.In("X")));
}

}  // namespace

void RegisterScans(OpRegistry& ops) {
  ops.Define<LinearScan>("linear_scan",
                         "Along axis, Out[0] = initial and Out[j + 1] = X[j] × Out[j] + Addend[j]. "
                         "With reverse, it starts at the end.")
      .Types(kScanned)
      .In("X")
      .In("Addend", kOptional)
      .Out("Out")
      .Attr<int64_t>("axis", &Along::axis, -1)
      .Attr<bool>("reverse", &Along::reverse, false)
      .Attr("initial", &LinearScan::initial, 0)
      .Infer(InferLinearScan)
      .Kernel(EmitLinearScan)
      .Grad({.of = {"X", "Addend"}, .reads = {"X", "Out"}, .shapes = {"Addend"}})
      .Recipe(LinearScanGrad);

  ops.Define<Along>("cumprod", "As cumsum, but the running products along dim.")
      .Types(kScanned)
      .In("X")
      .Out("Out")
      .Attr("dim", &Along::axis, kRequired)
      .Attr("exclusive", &Along::exclusive, false)
      .Attr("reverse", &Along::reverse, false)
      .Infer(InferScan)
      .Recipe(CumProdRecipe);

  ops.Define<Along>("logcumsumexp", "The logarithm of the cumsum of exp(X), for any X.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("axis", &Along::axis, -1)
      .Attr("flatten", &Along::flatten, false)
      .Attr("exclusive", &Along::exclusive, false)
      .Attr("reverse", &Along::reverse, false)
      .Infer(InferScan)
      .Kernel(EmitLogCumSumExp)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(LogCumSumExpGrad);
}

}  // namespace skiff::ops
