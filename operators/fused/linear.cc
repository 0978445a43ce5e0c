// linear: a product with one matrix, and an epilogue.

#include "framework/schema.h"
#include "operators/fused/attrs.h"

namespace skiff::ops {
namespace {

const MatMul& MatMulOf(const Linear& attrs) { return attrs.matmul; }

Shape LinearShape(const Linear& attrs, const OpContext& ctx) {
  const MatMul& m = attrs.matmul;
  const Operand& x = ctx.In("X");
  Require(x.rank() > 1 || !m.transpose_x, "{} is a vector, which cannot be transposed", x);
  Require(m.x_row_axes == 0 || (!m.transpose_x && !m.transpose_y && m.alpha == 1),
          "x_num_col_dims cannot be combined with a transposition or alpha");
  Shape product = MatMulShape(m, ctx);
  RequireNumel(ctx.In("Bias"), product.back());
  return product;
}

void LinearRecipe(const Linear& attrs, Recipe& r) {
  const MatMul& m = attrs.matmul;
  const std::vector<Recipe::Argument> factors = {{"X", r.In("X")}, {"Y", r.In("Y")}};
  const Term product = m.x_row_axes > 0
                           ? r.Apply("mul", factors, {{"x_num_col_dims", m.x_row_axes}})
                           : r.Apply("matmul", factors, EncodeAttrs(BuiltinOps().Get("matmul"), m));
  r.Output("Out", ApplyEpilogue(attrs, product + r.In("Bias")));
}

bool EmitLinear(const Linear& attrs, Emitter& emit, PanelType y_type) {
  return EmitWithEpilogue(attrs, emit, MatMulShape(attrs.matmul, emit), /*adds_residual=*/true,
                          [&](const Operand& out, const Epilogue& epilogue) {
                            return TryTunedMatMul(
                                emit, BodyOf(attrs.matmul, emit),
                                {emit.In("X"), emit.In("Y"), out, epilogue, y_type});
                          });
}

}  // namespace

void InferLinear(const Linear& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", EpilogueResult(attrs, ctx, {x.dtype, LinearShape(attrs, ctx), x.lod}));
}

void RegisterLinear(OpRegistry& ops) {
  OpRegistry parts;
  parts.Define<MatMul>("product", "")
      .Attr("transpose_X", &MatMul::transpose_x, false)
      .Attr("transpose_Y", &MatMul::transpose_y, false)
      .Attr("alpha", &MatMul::alpha, 1)
      .Attr("x_num_col_dims", &MatMul::x_row_axes, 0, AtLeast(0));
  WithEpilogue(ops.Define<Linear>("linear",
                                  "activation(X Y + Bias + ResidualData). The product is that of "
                                  "matmul, or with x_num_col_dims that of mul.")
                   .In("X")
                   .In("Y", {.rank = 2}))
      .AttrsOf(parts.Get("product"), &Linear::matmul)
      .Infer(InferLinear)
      .Fused(LinearRecipe)
      .Methods("Y", ExceptForFloat64(MatMulMethods(MatMulOf, EmitLinear)))
      .Flops([](const Linear& attrs, const InferContext& ctx, const TensorMeta& out) {
        return MatMulFlops(attrs.matmul, ctx, out);
      });
}

}  // namespace skiff::ops
