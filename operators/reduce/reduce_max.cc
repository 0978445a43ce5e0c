// The reductions that are not sums: extremes, products, all and any, logsumexp, and norms.

#include <cmath>

#include "operators/elementwise/cast.h"
#include "operators/reduce/bodies.h"
#include "operators/reduce/family.h"
#include "operators/reduce/fast_extremes.h"
#include "operators/reduce/reduce.h"

namespace skiff::ops {
namespace {

using Kind = Reduce::Kind;

ReducedGroups GroupsOf(const Reduce& attrs, const Operand& x) {
  const Walk kept = WalkOverReduction(attrs.Resolve(x), /*reduced=*/false);
  Walk rows = WalkOverReduction(attrs.Resolve(x), /*reduced=*/true);
  const Walk::Axis columns = rows.RemoveLast();
  return {kept, rows, rows.count(), columns};
}

void EmitFold(const Reduce& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand x = Converted(emit, emit.In("X"), out.dtype);
  const ReducedGroups groups = GroupsOf(attrs, x);
  const auto fold = [&](BinaryOp op) {
    emit.Map(kAllTypes, out.numel(), FoldBody{groups, op}, out, x);
  };
  switch (attrs.kind) {
    case Kind::kProduct: fold(BinaryOp::kMultiply); break;
    case Kind::kMaximum: fold(BinaryOp::kMaximum); break;
    case Kind::kMinimum: fold(BinaryOp::kMinimum); break;
    case Kind::kNorm:
      emit.Map(kFloats, out.numel(), NormBody{groups, attrs.order, 0}, out, x);
      break;
    default: emit.Map(kFloats, out.numel(), LogSumExpBody{groups}, out, x); break;
  }
}

// For a maximum or a minimum over axes that are neighbours.
bool TryFastFold(const Reduce& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Walk reduced = WalkOverReduction(attrs.Resolve(x), /*reduced=*/true);
  if ((attrs.kind != Kind::kMaximum && attrs.kind != Kind::kMinimum) || reduced.rank != 1 ||
      emit.Out("Out").dtype != x.dtype)
    return false;
  const int64_t size = reduced.axes[0].size;
  const int64_t inner = reduced.axes[0].first;
  return TryFastExtremes(emit, x, {x.numel() / (size * inner), size, inner},
                         attrs.kind == Kind::kMaximum, emit.Out("Out").As<float>(),
                         [inner](const float* line, int32_t index) { return line[index * inner]; });
}

// The terms of a gradient, with sums over the operator's axes and their adjoint.
struct FoldTerms {
  FoldTerms(const Reduce& attrs, Recipe& recipe)
      : r(recipe), x(r.In("X")), out(r.In("Out")), d(r.In("Out@GRAD")) {
    const Attribute* dim = r.op().FindAttr("dim");  // which may name variables
    axes = {{"dim", dim != nullptr ? *dim : attrs.Axes()},
            {"keep_dim", attrs.keep_dim},
            {"reduce_all", attrs.reduce_all}};
  }

  Term Sum(const Term& full) const { return full.Then("reduce_sum", axes); }
  Term Spread(const Term& reduced) const {
    return r.Apply("reduce_sum_grad", {{"X", x}, {"Out@GRAD", reduced}}, axes);
  }

  // Returns `full` where `items` equal Out, which is their maximum or minimum, and zero elsewhere.
  Term AtExtreme(const Term& items, bool maximum, const Term& full) const {
    const Term reached = Combine(maximum ? "greater_equal" : "less_equal", items, Spread(out));
    return r.Apply("where", {{"Condition", reached}, {"X", full}, {"Y", FullLike(x, 0)}});
  }

  Recipe& r;
  Term x, out, d;
  std::vector<AttrDesc> axes;
};

// On a tie, each extreme gets either the whole gradient or an equal share. From Paddle 3.1 on, it
// always gets a share.
template <bool kShares>
void ExtremeGrad(const Reduce& attrs, Recipe& r) {
  const FoldTerms t(attrs, r);
  const bool maximum = attrs.kind == Kind::kMaximum;
  const bool shares = kShares || r.paddle_version() >= 3'001'000;
  const Term each = shares ? t.d / t.Sum(t.AtExtreme(t.x, maximum, FullLike(t.x, 1))) : t.d;
  r.Output("X@GRAD", t.AtExtreme(t.x, maximum, t.Spread(each)));
}

// As in Paddle, the gradient of a factor that is zero is NaN.
void ProductGrad(const Reduce& attrs, Recipe& r) {
  const FoldTerms t(attrs, r);
  r.Output("X@GRAD", t.Spread(t.d * t.out) / t.x);
}

void LogSumExpGrad(const Reduce& attrs, Recipe& r) {
  const FoldTerms t(attrs, r);
  r.Output("X@GRAD", t.Spread(t.d) * (t.x - t.Spread(t.out)).Then("exp"));
}

// sign(x) (|x| / norm)^(order - 1), where epsilon keeps a norm of zero from giving NaN.
void NormGrad(const Reduce& attrs, Recipe& r) {
  const FoldTerms t(attrs, r);
  const Term size = t.x.Then("abs");
  const Term signed_d = t.Spread(t.d) * t.x.Then("sign");
  if (attrs.order == 0) {
    r.Output("X@GRAD", FullLike(t.x, 0));
  } else if (std::isinf(attrs.order)) {
    r.Output("X@GRAD", t.AtExtreme(size, attrs.order > 0, signed_d));
  } else {
    const Term share = size / t.Spread(t.out + attrs.epsilon);
    r.Output("X@GRAD", signed_d * share.Then("pow", {{"factor", attrs.order - 1}}));
  }
}

void DefineKernels(OpDefiner<Reduce> op, DTypeSet types, void (*gradient)(const Reduce&, Recipe&)) {
  op.Types(types)
      .Kernel(EmitFold)
      .Fast(TryFastFold)
      .Grad({.of = {"X"}, .reads = {"X", "Out"}})
      .Recipe(gradient);
}

void DefineTruth(OpRegistry& ops, const char* type, const char* summary, Kind kind) {
  WithAxes(DefineReduce(ops, type, summary, {kind}))
      .Infer([](const Reduce& attrs, InferContext& ctx) {
        TensorMeta meta = attrs.Result(ctx);
        meta.dtype = DType::kBool;
        ctx.Output("Out", meta);
      })
      .Kernel(EmitFold)
      .ConstantIf([](const Reduce&) { return true; });
}

void InferNormalize(const Reduce& attrs, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
  ctx.Output("Norm", {ctx.In("X").dtype, attrs.Result(ctx).shape});
}

void EmitNormalize(const Reduce& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand norms =
      emit.Out("Norm") ? emit.Out("Norm") : emit.Scratch(x.dtype, attrs.Resolve(x).to);
  emit.Map(kFloats, norms.numel(), NormBody{GroupsOf(attrs, x), 2, attrs.epsilon}, norms, x);
  const BinaryBody divide{BinaryOp::kDivide, BroadcastWalk(x.sizes(), norms.sizes())};
  emit.Map(kFloats, x.numel(), divide, x, norms, emit.Out("Out"));
}

void NormalizeGrad(const Reduce& attrs, Recipe& r) {
  const FoldTerms t(attrs, r);
  const Term squares = t.Sum(t.x * t.x) + attrs.epsilon;
  r.Output("X@GRAD", (t.d - t.x * (t.Sum(t.x * t.d) / squares)) * squares.Then("rsqrt"));
}

}  // namespace

void RegisterExtremesAndNorms(OpRegistry& ops) {
  const auto over_axes = [&](const char* type, Kind kind, const char* summary) {
    return WithAxes(DefineReduce(ops, type, summary, {.kind = kind, .epsilon = 1e-12f}));
  };
  DefineKernels(over_axes("reduce_max", Kind::kMaximum,
                          "As reduce_sum, but the maximum. Equal ones each get the gradient, or "
                          "from Paddle 3.1 on a share of it."),
                kAllTypes, ExtremeGrad<false>);
  DefineKernels(over_axes("reduce_min", Kind::kMinimum, "As reduce_max, but the minimum."),
                kAllTypes, ExtremeGrad<false>);
  DefineKernels(
      over_axes("reduce_amax", Kind::kMaximum, "reduce_max, but equals share the gradient."),
      kAllTypes, ExtremeGrad<true>);
  DefineKernels(
      over_axes("reduce_amin", Kind::kMinimum, "reduce_min, but equals share the gradient."),
      kAllTypes, ExtremeGrad<true>);
  DefineKernels(over_axes("reduce_prod", Kind::kProduct, "As reduce_sum, but the product."),
                kNumbers, ProductGrad);
  DefineKernels(over_axes("frobenius_norm", Kind::kNorm, "The root of the reduce_sum of X²."),
                kFloats, NormGrad);
  DefineTruth(ops, "reduce_all", "Whether no element over the axes is zero.", Kind::kMinimum);
  DefineTruth(ops, "reduce_any", "Whether an element over the axes is not zero.", Kind::kMaximum);

  DefineKernels(
      DefineReduce(ops, "logsumexp", "The logarithm of the reduce_sum of exp(X), for any X.",
                   {Kind::kLogSumExp})
          .Attr("axis", &Reduce::dim, Dims{0})
          .Attr("keepdim", &Reduce::keep_dim, false)
          .Attr("reduce_all", &Reduce::reduce_all, false),
      kFloats, LogSumExpGrad);
  DefineKernels(
      DefineReduce(ops, "p_norm",
                   "The norm of the order porder along axis, by default the last, or with "
                   "asvector of all of X. The order 0 counts what is not zero.",
                   {.kind = Kind::kNorm, .axis = -1})
          .Attr("porder", &Reduce::order, 2)
          .Attr("axis", &Reduce::axis)
          .Attr("epsilon", &Reduce::epsilon, 1e-12f)
          .Attr("keepdim", &Reduce::keep_dim, false)
          .Attr("asvector", &Reduce::reduce_all, false),
      kFloats, NormGrad);

  ops.Define<Reduce>("norm",
                     "X / Norm, which is the root of epsilon plus the sum of X² along axis, by "
                     "default 1.",
                     {.kind = Kind::kNorm, .keep_dim = true, .axis = 1})
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Out("Norm", kOptional)
      .Attr("axis", &Reduce::axis)
      .Attr("epsilon", &Reduce::epsilon, 1e-10f)
      .Infer(InferNormalize)
      .Kernel(EmitNormalize)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(NormalizeGrad);
}

}  // namespace skiff::ops
