// addmm, baddbmm, mv, multi_dot, matrix_power, bilinear_tensor_product and cos_sim, in terms of
// other products.

#include "operators/common/terms.h"
#include "operators/matmul/family.h"

namespace skiff::ops {
namespace {

struct AddMm {
  float alpha, beta;
};

void InferAddMm(const AddMm& /*attrs*/, InferContext& ctx) {
  Shape shape = ctx.In("X").shape;
  shape.back() = ctx.In("Y").dim(-1);
  ctx.Output("Out", {ctx.In("X").dtype, shape});
}

void AddMmRecipe(const AddMm& attrs, Recipe& r) {
  const Term product = r.Apply("matmul_v2", {{"X", r.In("X")}, {"Y", r.In("Y")}}) * attrs.alpha;
  // With a beta of 0, Input may be uninitialised, and must not bring NaN in.
  const Term input = r.In("Input");
  const Term kept =
      attrs.beta == 0 ? Select(Filled(input, 0, DType::kBool), input, Filled(input, 0)) : input;
  r.Output("Out", product + kept * attrs.beta);
}

void DefineAddMm(OpRegistry& ops, const char* type, const char* summary, int rank) {
  ops.Define<AddMm>(type, summary)
      .Types(kFloats)
      .In("Input")
      .In("X", {.rank = rank})
      .In("Y", {.rank = rank})
      .Out("Out")
      .Attr("Alpha", &AddMm::alpha, 1)
      .Attr("Beta", &AddMm::beta, 1)
      .Infer(InferAddMm)
      .Recipe(AddMmRecipe);
}

void InferBilinear(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& weight = ctx.In("Weight");
  RequireShape(x, {Dim(), weight.dim(1)});
  RequireShape(ctx.In("Y"), {x.dim(0), weight.dim(2)});
  RequireShape(ctx.In("Bias"), {1, weight.dim(0)});
  ctx.Output("Out", {x.dtype, {x.dim(0), weight.dim(0)}});
}

void BilinearRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term left = r.Apply("matmul_v2", {{"X", r.In("X")}, {"Y", r.In("Weight")}});
  const Term y = RequireLike(r.In("Y"), left.Then("reduce_sum", {{"dim", Dims{0}}}));
  const Term forms = (left * y).Then("reduce_sum", {{"dim", Dims{-1}}});
  r.Output("Out", forms.Then("transpose2", {{"axis", Dims{1, 0}}}) + r.In("Bias"));
}

void InferMv(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {ctx.In("X").dtype, {ctx.In("X").dim(0)}});
}

void MvRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("Out", r.Apply("matmul_v2", {{"X", r.In("X")}, {"Y", r.In("Vec")}}));
}

// An absent `x` stands for the identity.
Term MatrixProduct(const Term& x, const Term& y) {
  if (!x) return y;
  return y.recipe().Apply("matmul_v2", {{"X", x}, {"Y", y}});
}

void InferMultiDot(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const std::span<const Operand> factors = ctx.InList("X");
  for (size_t i = 0; i < factors.size(); ++i) {
    const Operand& x = factors[i];
    const bool is_outer = i == 0 || i + 1 == factors.size();
    Require(x.rank() == 2 || (x.rank() == 1 && is_outer), "{} has the shape {}, expected a matrix",
            x, x.shape);
  }
  Shape shape;
  if (factors.front().rank() == 2) shape.push_back(factors.front().dim(0));
  if (factors.back().rank() == 2) shape.push_back(factors.back().dim(1));
  ctx.Output("Out", {factors.front().dtype, shape.empty() ? ctx.ScalarShape() : shape});
}

void MultiDotRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const std::vector<Term> factors = r.InList("X");
  Require(factors.size() >= 2, "input X has {} variables, expected at least 2", factors.size());
  Term product;
  for (const Term& factor : factors) product = MatrixProduct(product, factor);
  r.Output("Out", product);
}

struct MatrixPower {
  int64_t exponent;
};

// It squares repeatedly. X² is used only for its shape, which exists only if X is square.
void MatrixPowerRecipe(const MatrixPower& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term ones = Filled(MatrixProduct(x, x), 1);
  Term product;
  if (attrs.exponent == 0) product = ones.Then("tril_triu", {{"lower", true}}).Then("tril_triu");
  Term square = attrs.exponent < 0 ? r.Apply("inverse", {{"Input", x}}) : x;
  for (int64_t bits = std::abs(attrs.exponent); bits > 0; bits /= 2) {
    if (bits % 2 == 1) product = MatrixProduct(product, square);
    if (bits > 1) square = MatrixProduct(square, square);
  }
  r.Output("Out", RequireLike(product, ones));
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
  DefineAddMm(ops, "addmm", "Alpha × the matrix product of X and Y, plus Beta × Input.", 2);
  DefineAddMm(ops, "baddbmm", "addmm of batches of matrices.", 3);

  ops.Define("bilinear_tensor_product", "Out[n, k] = X[n] Weight[k] Y[n]ᵀ + Bias[0, k].")
      .Types(kFloats)
      .In("X", {.rank = 2})
      .In("Y", {.rank = 2})
      .In("Weight", {.rank = 3})
      .In("Bias", {.rank = 2, .optional = true})
      .Out("Out")
      .Infer(InferBilinear)
      .Recipe(BilinearRecipe);

  ops.Define("mv", "The product of the matrix X and the vector Vec.")
      .Types(kFloats)
      .In("X", {.rank = 2})
      .In("Vec", {.rank = 1})
      .Out("Out")
      .Infer(InferMv)
      .Recipe(MvRecipe);

  ops.Define("multi_dot",
             "The product of matrices, of which the first and the last may be vectors.")
      .Types(kFloats)
      .In("X", {.list = true})
      .Out("Out")
      .Infer(InferMultiDot)
      .Recipe(MultiDotRecipe);

  ops.Define<MatrixPower>("matrix_power", "Each matrix to the power n, which may be negative.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("n", &MatrixPower::exponent, kRequired, Between(-INT32_MAX, INT32_MAX))
      .Infer(InferLikeX)
      .Recipe(MatrixPowerRecipe);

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
