// row_conv, the lookahead convolution of Deep Speech 2.

#include "operators/sequence/bodies.h"
#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

void InferRowConv(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() == 2 || x.rank() == 3,
          "{} has the shape {}, expected [rows, width] with a LoD or [batch, steps, width]", x,
          x.shape);
  if (x.rank() == 2) FindSequences(x);
  RequireShape(ctx.In("Filter"), {Dim(), x.dim(-1)});
  ctx.Output("Out", x);
}

// The sequence that each row of X belongs to.
Typed<Interval> SequenceOfEachRow(Emitter& emit) {
  const Operand& x = emit.In("X");
  std::vector<Interval> table;
  for (const Interval& rows :
       x.rank() == 2 ? SequencesOf(x) : PaddedSequences(Dims(x.size(0), x.size(1)), x.size(1)))
    table.resize(rows.end, rows);
  return TableOfStructs(emit, table);
}

void EmitLookingAlong(Emitter& emit, int64_t direction, const Operand& x, const Operand& out) {
  const Operand& filter = emit.In("Filter");
  emit.Map(kFloats, out.numel(), RowConvBody{filter.size(0), filter.size(1), direction}, out, x,
           filter, SequenceOfEachRow(emit));
}

void EmitRowConv(const NoAttrs& /*attrs*/, Emitter& emit) {
  EmitLookingAlong(emit, 1, emit.In("X"), emit.Out("Out"));
}

void EmitRowConvGrad(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& d_out = emit.In("Out@GRAD");
  if (const Operand& d_x = emit.Out("X@GRAD")) EmitLookingAlong(emit, -1, d_out, d_x);
  if (const Operand& d_filter = emit.Out("Filter@GRAD")) {
    emit.Map(kFloats, d_filter.numel(), RowConvFilterGradBody{x.numel(0, x.rank() - 1), x.size(-1)},
             d_filter, x, d_out, SequenceOfEachRow(emit));
  }
}

// The operator is linear in each input, but a cotangent may lack the LoD of X.
void RowConvGradBackward(const NoAttrs& /*attrs*/, Recipe& r) {
  const auto along = [&](const std::string& slot, const Term& direction, const std::string& other) {
    r.Output(GradName(other),
             direction ? r.Reapply("row_conv_grad", {{slot, direction}}, GradName(other)) : Term());
    return direction ? r.Reapply("row_conv", {{slot, direction}}) : Term();
  };
  const Term dd_x = r.In("X@GRAD@GRAD");
  const Term by_x = along("X", dd_x ? WithLoDOf(dd_x, r.In("X")) : Term(), "Filter");
  r.Output("Out@GRAD@GRAD", by_x + along("Filter", r.In("Filter@GRAD@GRAD"), "X"));
}

}  // namespace

void RegisterRowConv(OpRegistry& ops) {
  ops.Define("row_conv",
             "Out[t] = Σ Filter[k] × X[t + k], element by element, within each sequence of a LoD "
             "or of [batch, steps, width].")
      .Types(kFloats)
      .In("X")
      .In("Filter", {.rank = 2})
      .Out("Out")
      .Infer(InferRowConv)
      .Kernel(EmitRowConv)
      .Grad({.of = {"X", "Filter"}, .reads = {"X", "Filter"}})
      .Kernel(EmitRowConvGrad)
      .Backward(RowConvGradBackward);
}

}  // namespace skiff::ops
