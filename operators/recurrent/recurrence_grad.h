// The gradient of a `Recurrence`. A scan back through time gives the gradients of the gates. Those
// of the weights are then single products and sums over all steps.

#pragma once

#include <string_view>

#include "operators/recurrent/recurrence.h"

namespace skiff::ops {

struct RecurrenceGrad {
  // With the `hiddens`, `cells` and `gates` that it wrote. Its `h` and `c` are the initial states,
  // and its `x` and `bias` are not read.
  Recurrence forward;
  // The cotangents, laid out as `hiddens` and `cells`. One that is absent is zero.
  Operand d_hiddens{}, d_cells{};
  // Updated in place from the gradients of the final states to those of the initial ones.
  Operand d_h{}, d_c{};
  Operand d_x{};  // [rows, width], and zero in the rows that no track visits
  Operand d_weight{}, d_bias{}, d_peepholes{};  // each optional
};

// With `tuned`, it uses the tuned kernels that the plan's place has. No array may be empty then.
void EmitRecurrenceGrad(Emitter& emit, const RecurrenceGrad& grad, bool tuned);

// An output of the forward operator that the gradient operator must be given. The schema leaves it
// optional, as it does for every operator that does not write all its outputs.
const Operand& SavedInput(const OpContext& ctx, std::string_view slot);

// out = xᵀ y, where the last axis of each is its columns. That is the gradient of a weight.
void EmitOuterProducts(Emitter& emit, const Operand& x, const Operand& y, const Operand& out,
                       bool tuned);

// Adds up the rows of a matrix.
void EmitSumOfRows(Emitter& emit, const Operand& matrix, const Operand& out, bool tuned);

// What the scan leaves for the gradients of the weights, named as in `CellGradRows`.
struct ScanResults {
  Operand d_p, previous, scaled, d_peepholes;
};

// The tuned float32 scan.
void EmitFastBackwardScan(Emitter& emit, const RecurrenceGrad& grad, const ScanResults& results);

}  // namespace skiff::ops
