// One step along a sequence.

#pragma once

#include <cstdint>

#include "operators/recurrent/cell.h"
#include "operators/recurrent/cell_grad.h"

namespace skiff::ops::cpu {

// Advances h and c by one time step, in place.
void AdvanceCell(const Cell& cell, const CellRows<float>& rows);

// out = h × the reset gate.
void ScaleByReset(const Cell& cell, const CellRows<float>& rows, float* out);

// `CellGrad::Step` and `CellGrad::Reset` for whole rows.
void BackpropCell(const Cell& cell, const CellGradRows<float>& rows);
void BackpropReset(const Cell& cell, const CellGradRows<float>& rows, const float* d_scaled);

// next[j] = emissions[j] + the greatest over i of scores[i] + moves[i × tags + j].
void AdvanceScores(const float* scores, const float* moves, const float* emissions, float* next,
                   int64_t tags);

}  // namespace skiff::ops::cpu
