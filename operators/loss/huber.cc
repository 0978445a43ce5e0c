// huber_loss and smooth_l1_loss: quadratic in a small difference, and linear in a large one.

#include "operators/common/axes.h"
#include "operators/loss/bodies.h"
#include "operators/loss/family.h"

namespace skiff::ops {
namespace {

Term Clip(const Term& x, float bound) { return x.Then("clip", {{"min", -bound}, {"max", bound}}); }

struct HuberLoss {
  float delta;
};

void InferHuber(const HuberLoss& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireShape(ctx.In("Y"), x.shape);
  ctx.Output("Out", x);
  ctx.Output("Residual", x);
}

void EmitHuber(const HuberLoss& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), HuberBody{attrs.delta}, out, emit.Out("Residual"), emit.In("X"),
           emit.In("Y"));
}

void HuberGrad(const HuberLoss& attrs, Recipe& r) {
  const Term d_y = Clip(r.In("Residual"), attrs.delta) * r.In("Out@GRAD") + r.In("Residual@GRAD");
  r.Output("X@GRAD", -d_y);
  r.Output("Y@GRAD", d_y);
}

struct SmoothL1 {
  float sigma;

  float curvature() const { return sigma * sigma; }
};

void InferSmoothL1(const SmoothL1& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected rank 2 or more", x, x.shape);
  for (const char* slot : {"Y", "InsideWeight", "OutsideWeight"}) {
    RequireShape(ctx.In(slot), x.shape);
  }
  ctx.Output("Out", {x.dtype, {x.dim(0), 1}, x.lod});
  ctx.Output("Diff", x);
}

void EmitSmoothL1(const SmoothL1& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis rows{x.size(0), x.numel(1, x.rank()), 1};
  emit.Map(kFloats, rows.outer, SmoothL1Body{{rows}, attrs.curvature()}, emit.Out("Out"),
           emit.Out("Diff"), x, emit.In("Y"), emit.In("InsideWeight"), emit.In("OutsideWeight"));
}

void SmoothL1Grad(const SmoothL1& attrs, Recipe& r) {
  const auto weighted = [&](const Term& x, const char* slot) {
    return r.In(slot) ? x * r.In(slot) : x;
  };
  Term d_diff = r.In("Diff@GRAD");
  if (const Term d_out = r.In("Out@GRAD")) {
    const Term slope = weighted(Clip(r.In("Diff") * attrs.curvature(), 1), "OutsideWeight");
    d_diff = d_diff + Combine("elementwise_mul", slope, d_out, /*axis=*/0);
  }
  const Term d_x = weighted(d_diff, "InsideWeight");
  r.Output("X@GRAD", d_x);
  r.Output("Y@GRAD", -d_x);
}

}  // namespace

void RegisterHuberLosses(OpRegistry& ops) {
  ops.Define<HuberLoss>("huber_loss",
                        "With the Residual r = Y - X: r² / 2 if |r| is at most delta, else "
                        "delta × (|r| - delta / 2).")
      .Types(kFloats)
      .In("X")
      .In("Y")
      .Out("Out")
      .Out("Residual", kOptional)
      .Attr("delta", &HuberLoss::delta, kRequired, AtLeast(0))
      .Infer(InferHuber)
      .Kernel(EmitHuber)
      .Grad({.of = {"X", "Y"}, .reads = {"Residual"}, .from = {"Out", "Residual"}})
      .Recipe(HuberGrad);

  ops.Define<SmoothL1>("smooth_l1_loss",
                       "With Diff = (X - Y) × InsideWeight: each row's sum of OutsideWeight × "
                       "(sigma² Diff² / 2 if |Diff| < 1 / sigma², else |Diff| - 1 / (2 sigma²)).")
      .Types(kFloats)
      .In("X")
      .In("Y")
      .In("InsideWeight", kOptional)
      .In("OutsideWeight", kOptional)
      .Out("Out")
      .Out("Diff", kOptional)
      .Attr("sigma", &SmoothL1::sigma, 1, Above(0))
      .Infer(InferSmoothL1)
      .Kernel(EmitSmoothL1)
      .Grad({.of = {"X", "Y"},
             .reads = {"InsideWeight", "OutsideWeight", "Diff"},
             .from = {"Out", "Diff"}})
      .Recipe(SmoothL1Grad);
}

}  // namespace skiff::ops
