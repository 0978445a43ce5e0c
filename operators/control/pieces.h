// Splits a tensor into rows or sequences and joins them again, on the host.

#pragma once

#include <span>

#include "skiff/tensor.h"

namespace skiff::ops {

// A sequence at one level of a tensor's LoD, including all the levels below it. At the level after
// the last, a piece is a single row.
struct Piece {
  const LoDTensor* tensor;
  int level;
  int64_t index;
};

// How many pieces there are at `level`.
int64_t CountPieces(const LoDTensor& tensor, int level);

// Concatenates the pieces, and puts the lengths `outer` above their own LoD levels. Each piece must
// have the type, row shape and LoD depth of a piece of `like` at `level`.
LoDTensor JoinPieces(std::span<const Piece> pieces, const LoDTensor& like, int level,
                     std::vector<LoD::Level> outer = {});

}  // namespace skiff::ops
