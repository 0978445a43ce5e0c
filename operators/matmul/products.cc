// addmm, mv and cos_sim, in terms of other products.

#include "operators/matmul/family.h"

namespace skiff::ops {
namespace {

struct AddMm {
  float alpha, beta;
};

void InferAddMm(const AddMm& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {ctx.In("X").dtype, {ctx.In("X").dim(0), ctx.In("Y").dim(1)}});
}

void AddMmRecipe(const AddMm& attrs, Recipe& r) {
  const Term product = r.Apply("matmul_v2", {{"X", r.In("X")}, {"Y", r.In("Y")}}) * attrs.alpha;
  r.Output("Out", product + r.In("Input") * attrs.beta);
}

void InferMv(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {ctx.In("X").dtype, {ctx.In("X").dim(0)}});
}

void MvRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("Out", r.Apply("matmul_v2", {{"X", r.In("X")}, {"Y", r.In("Vec")}}));
}

void InferCosSim(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  Require(x.rank() >= 2 && x.rank() == y.rank(), "{} has the shape {}, and {} has {}", x, x.shape,
          y, y.shape);
  ctx.Output("Out", {x.dtype, {x.dim(0), 1}, x.lod});
  ctx.Output("XNorm", {x.dtype, {x.dim(0), 1}, x.lod});
  ctx.Output("YNorm", {x.dtype, {y.dim(0), 1}, y.lod});
}

void CosSimRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const auto row_sums = [](const Term& x) {
    return x.Then("flatten2").Then("reduce_sum", {{"dim", Dims{1}}, {"keep_dim", true}});
  };
  const Term x = r.In("X");
  const Term y = r.In("Y");
  // As in Paddle, a row of zeros gives 0.
  const auto norms = [&](const Term& rows) {
    return row_sums(rows * rows).Then("clip", {{"min", 1e-8f}, {"max", 3e38f}}).Then("sqrt");
  };
  const Term x_norm = norms(x);
  const Term y_norm = norms(y);
  const Term products = row_sums(x * y);
  r.Output("Out", products / (x_norm * y_norm));
  r.Output("XNorm", x_norm);
  r.Output("YNorm", y_norm);
}

}  // namespace

void RegisterProducts(OpRegistry& ops) {
  ops.Define<AddMm>("addmm", "Alpha × the matrix product of X and Y, plus Beta × Input.")
      .Types(kFloats)
      .In("Input")
      .In("X", {.rank = 2})
      .In("Y", {.rank = 2})
      .Out("Out")
      .Attr("Alpha", &AddMm::alpha, 1)
      .Attr("Beta", &AddMm::beta, 1)
      .Infer(InferAddMm)
      .Recipe(AddMmRecipe);

  ops.Define("mv", "The product of the matrix X and the vector Vec.")
      .Types(kFloats)
      .In("X", {.rank = 2})
      .In("Vec", {.rank = 1})
      .Out("Out")
      .Infer(InferMv)
      .Recipe(MvRecipe);

  ops.Define("cos_sim", "The cosine between each row of X and that of Y, or Y's only one.")
      .Types(kFloats)
      .In("X")
      .In("Y")
      .Out("Out")
      .Out("XNorm", kOptional)
      .Out("YNorm", kOptional)
      .Infer(InferCosSim)
      .Recipe(CosSimRecipe);
}

}  // namespace skiff::ops
