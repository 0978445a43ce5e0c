// The float32 matrix kernel.

#pragma once

#include <cstdint>
#include <vector>

#include "operators/cpu/destination.h"
#include "operators/cpu/gemm/matrices.h"

namespace skiff::ops::cpu {

// The panels that suit this CPU, for any type of element. A packed matrix is good for no other CPU.
std::vector<Panel> SplitIntoPanels(int64_t depth, int64_t columns);

// Fills one panel of `packed`.
void PackPanel(const DenseMatrix& matrix, const Panel& panel, float* packed);

// Computes the columns of left × right that the panels cover. `out` starts at column 0.
void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out);

}  // namespace skiff::ops::cpu
