// matmul, matmul_v2, bmm and mul.

#include "operators/matmul/matmul.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "operators/common/reduce.h"
#include "operators/elementwise/binary.h"
#include "operators/matmul/family.h"
#include "operators/matmul/unfuse.h"

namespace skiff::ops {
namespace {

// An operand as a batch of matrices, after its transposition.
struct Matrices {
  Shape batch;
  Dim rows, columns;
};

// A vector is a row on the left and a column on the right, before any transposition.
Matrices MatricesOf(const Operand& operand, bool left, bool transpose, int64_t row_axes) {
  const std::span<const Dim> shape = operand.shape;
  if (row_axes > 0) {
    Require(row_axes < operand.rank(), "{} has the shape {}, with no axis after the first {}",
            operand, shape, row_axes);
    const auto split = static_cast<size_t>(row_axes);
    return {{}, Numel(shape.first(split)), Numel(shape.subspan(split))};
  }
  Require(operand.rank() > 0, "{} is a scalar, expected a vector or matrices", operand);
  if (operand.rank() == 1) {
    return left != transpose ? Matrices{{}, 1, shape[0]} : Matrices{{}, shape[0], 1};
  }
  return {Shape(shape.begin(), shape.end() - 2), operand.dim(transpose ? -1 : -2),
          operand.dim(transpose ? -2 : -1)};
}

// Both operands, with batches of the same rank.
std::pair<Matrices, Matrices> FactorsOf(const MatMul& attrs, const OpContext& ctx) {
  const auto factor = [&](const Operand& operand, bool left, bool transpose, int64_t row_axes) {
    const bool may_transpose = operand.rank() > 1 || attrs.transposes_vectors;
    return MatricesOf(operand, left, transpose && may_transpose, row_axes);
  };
  Matrices x = factor(ctx.In("X"), true, attrs.transpose_x, attrs.x_row_axes);
  Matrices y = factor(ctx.In("Y"), false, attrs.transpose_y, attrs.y_row_axes);
  Shape& shorter = x.batch.size() < y.batch.size() ? x.batch : y.batch;
  shorter.insert(shorter.begin(), std::max(x.batch.size(), y.batch.size()) - shorter.size(), 1);
  return {std::move(x), std::move(y)};
}

void InferMatMul(const MatMul& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  // A transposed vector leaves an axis in the product unless its length is 1.
  const auto [left, right] = FactorsOf(attrs, ctx);
  if (x.rank() == 1 && !left.rows.known()) return;
  if (ctx.In("Y").rank() == 1 && !right.columns.known()) return;
  ctx.Output("Out", {x.dtype, MatMulShape(attrs, ctx), x.lod});
}

void EmitMatMul(const MatMul& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kNumbers, out.numel(), BodyOf(attrs, emit), emit.In("X"), emit.In("Y"), Operand(), out);
}

bool EmitTunedMatMul(const MatMul& attrs, Emitter& emit, PanelType y_type) {
  return TryTunedMatMul(emit, BodyOf(attrs, emit),
                        {emit.In("X"), emit.In("Y"), emit.Out("Out"), {}, y_type});
}

// A batch of matrices in memory, which stand for their transpositions if `transposed`.
struct Factor {
  Operand operand;
  Dims batch;
  int64_t rows, columns;
  bool transposed;

  Factor T() const { return {operand, batch, columns, rows, !transposed}; }
};

// Writes alpha × left × right to `out`, summed over the batch axes that `out` lacks.
void EmitProduct(Emitter& emit, float alpha, Factor left, Factor right, Factor out, bool tuned) {
  if (out.transposed) std::tie(left, right, out) = std::tuple(right.T(), left.T(), out.T());
  const MatMulBody body{BroadcastWalk(left.batch, right.batch),
                        left.rows,
                        left.columns,
                        right.columns,
                        left.transposed,
                        right.transposed,
                        alpha};
  Reduction reduction{
      ToDims(Broadcast(ToShape(left.batch), ToShape(right.batch)).value_or(Shape{})), out.batch};
  reduction.from.push_back(out.rows * out.columns);
  reduction.to.push_back(out.rows * out.columns);
  const bool sums = reduction.from != reduction.to;
  const Operand product = sums ? emit.Scratch(out.operand.dtype, reduction.from) : out.operand;
  const MatMulOperands operands{left.operand, right.operand, product};
  if (!tuned || !TryTunedMatMul(emit, body, operands)) {
    emit.Map(kFloatsAndHalf, product.numel(), body, left.operand, right.operand, Operand(),
             product);
  }
  if (sums) (tuned ? EmitFastSum : EmitSum)(emit, reduction, product, out.operand);
}

// dX = alpha dOut Yᵀ and dY = alpha Xᵀ dOut.
template <bool kTuned>
void EmitMatMulGrad(const MatMul& attrs, Emitter& emit) {
  const MatMulBody body = BodyOf(attrs, emit);
  const auto [left, right] = FactorsOf(attrs, emit);
  Factor x{emit.In("X"), ToDims(left.batch), body.rows, body.depth, body.transpose_x};
  Factor y{emit.In("Y"), ToDims(right.batch), body.depth, body.columns, body.transpose_y};
  Factor d{emit.In("Out@GRAD"), ToDims(Broadcast(left.batch, right.batch).value_or(Shape{})),
           body.rows, body.columns, false};
  // With one Y for the whole batch, the batch is just more rows.
  if (Numel(y.batch) == 1 && !x.transposed) {
    x.rows = d.rows = body.rows * Numel(x.batch);
    x.batch = y.batch = d.batch = {};
  }
  const auto like = [](Factor factor, const Operand& gradient) {
    factor.operand = gradient;
    return factor;
  };
  if (const Operand& dx = emit.Out("X@GRAD"))
    EmitProduct(emit, attrs.alpha, d, y.T(), like(x, dx), kTuned);
  if (const Operand& dy = emit.Out("Y@GRAD"))
    EmitProduct(emit, attrs.alpha, x.T(), d, like(y, dy), kTuned);
}

void DefineGrad(OpDefiner<MatMul> op) {
  op.Grad({.of = {"X", "Y"}, .reads = {"X", "Y"}})
      .Types(kFloatsAndHalf)
      .Kernel(EmitMatMulGrad<false>)
      .Fast(Always<EmitMatMulGrad<true>>)
      .Gpu(Always<EmitMatMulGrad<true>>)
      .Linear({"X", "Y"});
}

OpDefiner<MatMul> DefineMatMul(OpRegistry& ops, std::string type, std::string summary,
                               MatMul fixed = {}) {
  return ops.Define<MatMul>(std::move(type), std::move(summary), fixed)
      .Types(kFloatsAndHalf)
      .In("X")
      .In("Y")
      .Out("Out")
      .Infer(InferMatMul)
      .Kernel(EmitMatMul)
      .Methods("Y", MatMulMethods<MatMul>(WholeAttrs, EmitTunedMatMul))
      .Flops(MatMulFlops);
}

OpDefiner<MatMul> WithFusions(OpDefiner<MatMul> op) {
  for (const std::string slot : {"X", "Y", "Out"})
    op.Neutral("fused_reshape_" + slot, Dims()).Neutral("fused_transpose_" + slot, Dims());
  return op.Unfuse(UnfuseMatMul);
}

}  // namespace

Shape MatMulShape(const MatMul& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  const auto [left, right] = FactorsOf(attrs, ctx);
  Require(left.columns.MayBe(right.rows),
          "{} has the shape {} and {} has {}, so the inner dimensions {} and {} differ", x, x.shape,
          y, y.shape, left.columns, right.rows);
  if (attrs.x_row_axes > 0) {
    Shape shape(x.shape.begin(), x.shape.begin() + attrs.x_row_axes);
    shape.insert(shape.end(), y.shape.begin() + std::max<int64_t>(attrs.y_row_axes, 1),
                 y.shape.end());
    return shape;
  }
  std::optional<Shape> shape = Broadcast(left.batch, right.batch);
  if (!shape) {
    Fail(ErrorKind::kValue, "{} has the shape {} and {} has {}, whose batches do not broadcast", x,
         x.shape, y, y.shape);
  }
  if (x.rank() > 1 || !left.rows.Is(1)) shape->push_back(left.rows);
  if (y.rank() > 1 || !right.columns.Is(1)) shape->push_back(right.columns);
  return shape->empty() ? ctx.ScalarShape() : *shape;
}

Dim MatMulFlops(const MatMul& attrs, const InferContext& ctx, const TensorMeta& out) {
  return Numel(out.shape) * FactorsOf(attrs, ctx).second.rows * 2;
}

MatMulBody BodyOf(const MatMul& attrs, const OpContext& ctx) {
  const auto [x, y] = FactorsOf(attrs, ctx);
  return {.batch = BroadcastWalk(ToDims(x.batch), ToDims(y.batch)),
          .rows = x.rows.value(),
          .depth = x.columns.value(),
          .columns = y.columns.value(),
          .transpose_x = attrs.transpose_x && ctx.In("X").rank() > 1,
          .transpose_y = attrs.transpose_y && ctx.In("Y").rank() > 1,
          .alpha = attrs.alpha};
}

bool TryTunedMatMul(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands) {
  if (!IsFloat(operands.out.dtype)) return false;
  if (emit.target().device != nullptr) return TryLibraryMatMul(emit, body, operands);
  if (operands.out.dtype != DType::kFloat32) return false;
  EmitFastMatMul(emit, body, operands);
  return true;
}

void EmitMatrixProduct(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands,
                       bool tuned) {
  if (tuned && TryTunedMatMul(emit, body, operands)) return;
  emit.Map(kFloats, body.batch.count() * body.rows * body.columns, body, operands.x, operands.y,
           operands.epilogue.bias, operands.out);
}

void RegisterMatMuls(OpRegistry& ops) {
  DefineGrad(WithFusions(
      DefineMatMul(ops, "matmul_v2", "numpy.matmul, after transposing the last two axes as asked.")
          .Types(kNumbers)
          .Attr("trans_x", &MatMul::transpose_x, false)
          .Attr("trans_y", &MatMul::transpose_y, false)));

  DefineGrad(
      DefineMatMul(ops, "bmm", "matmul_v2, which Paddle limits to two batches of matrices."));

  DefineGrad(WithFusions(
      DefineMatMul(ops, "matmul", "The older matmul_v2, times alpha. It transposes vectors too.",
                   {.transposes_vectors = true})
          .Attr("transpose_X", &MatMul::transpose_x, false)
          .Attr("transpose_Y", &MatMul::transpose_y, false)
          .Attr("alpha", &MatMul::alpha, 1)
          .Neutral("head_number", 1)));

  DefineGrad(
      DefineMatMul(ops, "mul",
                   "A matrix product, after flattening the first x_num_col_dims axes of X, and "
                   "y_num_col_dims of Y, into rows and the others into columns.")
          .Attr("x_num_col_dims", &MatMul::x_row_axes, 1, AtLeast(1))
          .Attr("y_num_col_dims", &MatMul::y_row_axes, 1, AtLeast(1))
          .Neutral("scale_x", 1.0f)
          .Neutral("scale_y", 1.0f)
          .Neutral("scale_out", 1.0f));
}

}  // namespace skiff::ops
