#include "operators/recurrent/recurrence_grad.h"

#include <utility>

#include "framework/check.h"
#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/matmul/matmul.h"
#include "operators/recurrent/grad_bodies.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// Allocates the scan's results, and zeroes what it adds to or does not write.
ScanResults PrepareBackwardScan(Emitter& emit, const RecurrenceGrad& g) {
  const Recurrence& r = g.forward;
  const Cell& cell = r.cell;
  const int64_t rows = g.d_x.size(0);
  int64_t visited = 0;
  for (const Track& track : r.tracks) visited += track.length;
  const auto cleared = [&](Operand matrix) {
    if (visited < rows) EmitZeros(emit, matrix);
    return matrix;
  };
  const auto matrix = [&](int64_t columns) {
    return cleared(emit.Scratch(g.d_x.dtype, {rows, columns}));
  };
  ScanResults results{cleared(g.d_x), matrix(cell.size), {}, {}};
  if (cell.kind == Cell::Kind::kGru) results.d_p = matrix(cell.width());
  if (cell.kind == Cell::Kind::kResetFirst) results.scaled = matrix(cell.size);
  if (r.peepholes) {
    results.d_peepholes = emit.Scratch(g.d_x.dtype, {std::ssize(r.tracks), 3 * cell.size});
    EmitZeros(emit, results.d_peepholes);
  }
  return results;
}

// The reference scan, which emits separate steps for each time step.
void EmitBackwardScan(Emitter& emit, const RecurrenceGrad& g, const ScanResults& s) {
  const Recurrence& r = g.forward;
  const Cell& cell = r.cell;
  if (r.tracks.empty()) return;
  const std::vector<Track> sorted = LongestFirst(r.tracks);
  const Typed<Track> tracks = TableOfStructs(emit, sorted);
  const std::vector<WeightPart> parts = PartsOfWeight(cell);
  const Operand d_scaled = emit.Scratch(g.d_x.dtype, {std::ssize(sorted), cell.size});
  for (int64_t step = sorted.front().length - 1; step >= 0; --step) {
    const int64_t count = std::ssize(ActiveAt(sorted, step)) * cell.size;
    const auto multiply = [&](const WeightPart& part, const Operand& out, bool accumulates) {
      emit.Map(kFloats, count,
               StateProductGradBody{cell.size, cell.width(), part.columns, r.transposed,
                                    accumulates, step},
               out, s.d_p, Advance(r.weight, part.offset), tracks);
    };
    emit.Map(kFloats, count, CellGradBody{cell, step, r.hidden_stride}, g.d_x, s.d_p, s.previous,
             g.d_h, g.d_c, s.d_peepholes, g.d_hiddens, g.d_cells, r.h, r.c, r.hiddens, r.cells,
             r.gates, r.peepholes, tracks);
    if (cell.kind == Cell::Kind::kResetFirst) {
      multiply(parts.back(), d_scaled, /*accumulates=*/false);
      emit.Map(kFloats, count, ResetGradBody{cell, step, r.hidden_stride}, g.d_x, s.previous,
               s.scaled, g.d_h, r.h, r.hiddens, r.gates, d_scaled, tracks);
    }
    multiply(parts.front(), g.d_h, /*accumulates=*/true);
  }
}

// Some columns of a matrix, as a dense one.
Operand EmitColumns(Emitter& emit, const Operand& matrix, Interval columns) {
  if (columns.size() == matrix.size(1)) return matrix;
  Operand dense = emit.Scratch(matrix.dtype, {matrix.size(0), columns.size()});
  if (dense.numel() == 0) return dense;
  EmitFastCopy(emit,
               Gather(Advance(matrix, columns.begin).address, dense.sizes(), {matrix.size(1), 1}),
               dense);
  return dense;
}

// The gradient of each part of the weight is (what it multiplied)ᵀ × its columns of d_p.
void EmitStateWeightGrad(Emitter& emit, const RecurrenceGrad& g, const ScanResults& s, bool tuned) {
  for (const WeightPart& part : PartsOfWeight(g.forward.cell)) {
    Operand left = part.columns.begin == 0 ? s.previous : s.scaled;
    Operand right = EmitColumns(emit, s.d_p, part.columns);
    if (g.forward.transposed) std::swap(left, right);
    EmitOuterProducts(emit, left, right, Advance(g.d_weight, part.offset), tuned);
  }
}

}  // namespace

const Operand& SavedInput(const OpContext& ctx, std::string_view slot) {
  if (!ctx.In(slot)) Fail(ErrorKind::kNotFound, "input {} is missing", slot);
  return ctx.In(slot);
}

void EmitOuterProducts(Emitter& emit, const Operand& x, const Operand& y, const Operand& out,
                       bool tuned) {
  const MatMulBody body{.batch = {},
                        .rows = x.size(-1),
                        .depth = x.numel(0, x.rank() - 1),
                        .columns = y.size(-1),
                        .transpose_x = true,
                        .transpose_y = false,
                        .alpha = 1};
  EmitMatrixProduct(emit, body, {x, y, out}, tuned);
}

void EmitSumOfRows(Emitter& emit, const Operand& matrix, const Operand& out, bool tuned) {
  (tuned ? EmitFastSum : EmitSum)(emit, {matrix.sizes(), {1, matrix.size(1)}}, matrix, out);
}

void EmitRecurrenceGrad(Emitter& emit, const RecurrenceGrad& grad, bool tuned) {
  const ScanResults results = PrepareBackwardScan(emit, grad);
  const bool fast = tuned && emit.target().device == nullptr && grad.d_x.dtype == DType::kFloat32;
  (fast ? EmitFastBackwardScan : EmitBackwardScan)(emit, grad, results);
  if (grad.d_weight) EmitStateWeightGrad(emit, grad, results, tuned);
  if (grad.d_bias) EmitSumOfRows(emit, results.d_p, grad.d_bias, tuned);
  if (grad.d_peepholes) EmitSumOfRows(emit, results.d_peepholes, grad.d_peepholes, tuned);
}

}  // namespace skiff::ops
