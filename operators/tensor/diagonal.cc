// Operators that read or write the diagonals of matrices: diagonal, trace, diag_embed, diag_v2,
// diag and fill_diagonal_tensor.

#include <algorithm>

#include "operators/common/bodies.h"
#include "operators/common/strided_copy.h"
#include "operators/common/terms.h"
#include "operators/tensor/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

// Diagonal `offset` of the matrices whose rows and columns are two axes of an array. Taken out, it
// has the array's other axes, and then one of its own.
struct Diagonal {
  int64_t offset = 0;
  int64_t row_axis = 0, column_axis = 1;
  std::optional<int64_t> early_row_axis{}, early_column_axis{};  // as Paddle 1's trace names them
  float padding = 0;

  std::pair<int, int> Axes(int rank) const {
    const int rows = NormalizeAxis("the first axis", row_axis, rank);
    const int columns = NormalizeAxis("the second axis", column_axis, rank);
    Require(rows != columns, "both axes are {}, expected two different ones", rows);
    return {rows, columns};
  }

  // The shape of the diagonal of `whole`.
  Shape Within(const Shape& whole) const {
    const auto [rows, columns] = Axes(static_cast<int>(whole.size()));
    Shape shape;
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      if (axis != rows && axis != columns) shape.push_back(whole[axis]);
    }
    const Dim height = whole[rows] + std::min<int64_t>(offset, 0);
    const Dim width = whole[columns] - std::max<int64_t>(offset, 0);
    const bool known = height.known() && width.known();
    shape.push_back(known ? std::max<int64_t>(std::min(height.value(), width.value()), 0) : Dim());
    return shape;
  }

  // The shape of the least square matrices that have the diagonal `part`.
  Shape Around(const Operand& part) const {
    Require(part.rank() > 0, "{} is a scalar, expected rank 1 or more", part);
    const auto [rows, columns] = Axes(part.rank() + 1);
    Shape shape(part.shape.begin(), part.shape.end() - 1);
    for (const int axis : {std::min(rows, columns), std::max(rows, columns)})
      shape.insert(shape.begin() + axis, part.dim(-1) + std::abs(offset));
    return shape;
  }

  // The copy that reads the diagonal, which must not be empty.
  StridedCopy Of(const Operand& whole) const {
    const auto [rows, columns] = Axes(whole.rank());
    const Dims own = RowMajorStrides(whole.sizes());
    Dims strides;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (axis != rows && axis != columns) strides.push_back(own[axis]);
    }
    strides.push_back(own[rows] + own[columns]);
    const int64_t start = offset < 0 ? -offset * own[rows] : offset * own[columns];
    return Gather(Advance(whole, start).address, ToDims(Within(whole.shape)), strides);
  }

  void EmitRead(Emitter& emit, const Operand& whole, const Operand& part) const {
    EmitCopy(emit, Of(whole), part);
  }

  void EmitWrite(Emitter& emit, const Operand& part, Operand whole) const {
    if (part.numel() == 0) return;
    const StridedCopy read = Of(whole);
    whole.address = read.source;
    EmitCopy(emit, Inverse(read, part.address), whole);
  }

  // Writes all of `whole`: `part` on the diagonal, and `rest` elsewhere.
  void EmitEmbed(Emitter& emit, const Operand& part, const Operand& whole, double rest = 0) const {
    emit.Map(kAllTypes, whole.numel(), FillBody{rest, Saturate<int64_t>(rest)}, whole);
    EmitWrite(emit, part, whole);
  }

  Term Take(const Term& whole) const {
    return whole.recipe().Apply("diagonal", {{"Input", whole}},
                                {{"offset", offset}, {"axis1", row_axis}, {"axis2", column_axis}});
  }
};

OpDefiner<Diagonal> DefineDiagonal(OpRegistry& ops, const char* type, const char* summary,
                                   const char* input) {
  return ops.Define<Diagonal>(type, summary)
      .In(input)
      .Out("Out")
      .Attr("offset", &Diagonal::offset, 0, Between(-INT32_MAX, INT32_MAX));
}

void DefineTake(OpRegistry& ops) {
  DefineDiagonal(ops, "diagonal",
                 "Diagonal offset of the matrices on axis1 and axis2, as a new last axis. The main "
                 "one is 0, and those above it are positive.",
                 "Input")
      .Attr("axis1", &Diagonal::row_axis, 0)
      .Attr("axis2", &Diagonal::column_axis, 1)
      .Infer([](const Diagonal& attrs, InferContext& ctx) {
        ctx.Output("Out", {ctx.In("Input").dtype, attrs.Within(ctx.In("Input").shape)});
      })
      .Kernel([](const Diagonal& attrs, Emitter& emit) {
        attrs.EmitRead(emit, emit.In("Input"), emit.Out("Out"));
      })
      .Grad({.of = {"Input"}, .shapes = {"Input"}})
      .Kernel([](const Diagonal& attrs, Emitter& emit) {
        attrs.EmitEmbed(emit, emit.In("Out@GRAD"), emit.Out("Input@GRAD"));
      })
      .Linear();
}

Diagonal TraceDiagonal(Diagonal attrs) {
  attrs.row_axis = attrs.early_row_axis.value_or(attrs.row_axis);
  attrs.column_axis = attrs.early_column_axis.value_or(attrs.column_axis);
  return attrs;
}

void InferTrace(const Diagonal& attrs, InferContext& ctx) {
  Shape shape = TraceDiagonal(attrs).Within(ctx.In("Input").shape);
  shape.pop_back();
  ctx.Output("Out", {ctx.In("Input").dtype, shape.empty() ? ctx.ScalarShape() : shape});
}

// A sum widens int32, and a trace does not. The maximum has the right type, and is never computed.
void TraceRecipe(const Diagonal& attrs, Recipe& r) {
  const Term diagonal = TraceDiagonal(attrs).Take(r.In("Input"));
  const std::vector<AttrDesc> last = {{"dim", Dims{-1}}};
  r.Output("Out", CastLike(diagonal.Then("reduce_sum", last), diagonal.Then("reduce_max", last)));
}

void DefineEmbed(OpRegistry& ops) {
  DefineDiagonal(ops, "diag_embed",
                 "Square matrices on dim1 and dim2, with the last axis of Input on diagonal "
                 "offset, and zeros elsewhere.",
                 "Input")
      .Attr("dim1", &Diagonal::row_axis, -2)
      .Attr("dim2", &Diagonal::column_axis, -1)
      .Infer([](const Diagonal& attrs, InferContext& ctx) {
        ctx.Output("Out", {ctx.In("Input").dtype, attrs.Around(ctx.In("Input"))});
      })
      .Kernel([](const Diagonal& attrs, Emitter& emit) {
        attrs.EmitEmbed(emit, emit.In("Input"), emit.Out("Out"));
      })
      .Backward([](const Diagonal& attrs, Recipe& r) {
        r.Output("Input@GRAD", attrs.Take(r.In("Out@GRAD")));
      });
}

void InferDiag(const Diagonal& attrs, InferContext& ctx) {
  Operand x = ctx.In("X");
  Require(x.rank() <= 2, "{} has the shape {}, expected a vector or a matrix", x, x.shape);
  if (x.rank() == 0) x.shape = {1};
  ctx.Output("Out", {x.dtype, x.rank() == 1 ? attrs.Around(x) : attrs.Within(x.shape)});
}

// From a vector to a matrix, or the other way round.
void EmitDiag(const Diagonal& attrs, Emitter& emit, const Operand& from, const Operand& to,
              double padding) {
  from.rank() == 2 ? attrs.EmitRead(emit, from, to) : attrs.EmitEmbed(emit, from, to, padding);
}

void DefineDiag(OpRegistry& ops) {
  DefineDiagonal(ops, "diag_v2",
                 "The diagonal of a matrix, or the diag_embed of a vector with padding_value in "
                 "place of the zeros.",
                 "X")
      .Attr("padding_value", &Diagonal::padding, 0)
      .Infer(InferDiag)
      .Kernel([](const Diagonal& attrs, Emitter& emit) {
        EmitDiag(attrs, emit, emit.In("X"), emit.Out("Out"), attrs.padding);
      })
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel([](const Diagonal& attrs, Emitter& emit) {
        EmitDiag(attrs, emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"), 0);
      })
      .Backward([](const Diagonal& attrs, Recipe& r) {
        r.Output("Out@GRAD@GRAD", r.In("X@GRAD@GRAD").Then("diag_v2", {{"offset", attrs.offset}}));
      });

  ops.Define("diag", "The square matrix with the vector Diagonal on its diagonal.")
      .In("Diagonal", {.rank = 1})
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) {
        ctx.Output("Out", {ctx.In("Diagonal").dtype, Diagonal().Around(ctx.In("Diagonal"))});
      })
      .Recipe([](const NoAttrs&, Recipe& r) { r.Output("Out", r.In("Diagonal").Then("diag_v2")); });
}

void InferFillDiagonal(const Diagonal& attrs, InferContext& ctx) {
  Shape shape = attrs.Within(ctx.In("X").shape);
  // Paddle's own function gives the diagonal of one matrix as a row.
  if (shape.size() == 1 && ctx.In("Y").rank() == 2) shape.insert(shape.begin(), 1);
  RequireShape(ctx.In("Y"), shape);
  ctx.Output("Out", ctx.In("X"));
}

void EmitFillDiagonal(const Diagonal& attrs, Emitter& emit) {
  EmitCopyToUpdate(emit, emit.In("X"), emit.Out("Out"), {emit.In("Y").address});
  attrs.EmitWrite(emit, emit.In("Y"), emit.Out("Out"));
}

void FillDiagonalBackward(const Diagonal& attrs, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", r.Reapply(r.op().type, {{"X", d}, {"Y", FullLike(r.In("Y"), 0)}}));
  r.Output("Y@GRAD", ReshapeLike(attrs.Take(d), r.In("Y")));
}

}  // namespace

void RegisterDiagonals(OpRegistry& ops) {
  DefineTake(ops);
  DefineEmbed(ops);
  DefineDiag(ops);

  DefineDiagonal(ops, "trace", "The sum of each diagonal. dim1 and dim2 replace axis1 and axis2.",
                 "Input")
      .Types(kNumbers)
      .Attr("axis1", &Diagonal::row_axis, 0)
      .Attr("axis2", &Diagonal::column_axis, 1)
      .Attr("dim1", &Diagonal::early_row_axis)
      .Attr("dim2", &Diagonal::early_column_axis)
      .Infer(InferTrace)
      .Recipe(TraceRecipe);

  DefineDiagonal(ops, "fill_diagonal_tensor",
                 "X, with Y in place of its diagonal on dim1 and dim2.", "X")
      .In("Y")
      .Attr("dim1", &Diagonal::row_axis, 0)
      .Attr("dim2", &Diagonal::column_axis, 1)
      .Infer(InferFillDiagonal)
      .Kernel(EmitFillDiagonal)
      .Backward(FillDiagonalBackward);
}

}  // namespace skiff::ops
