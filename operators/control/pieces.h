// Taking a tensor apart into rows or sequences and putting those together again, on the host.

#pragma once

#include <span>

#include "skiff/tensor.h"

namespace skiff::ops {

// A sequence at one level of a tensor's LoD, with all the levels below it. One level below the
// last, it is a row.
struct Piece {
  const LoDTensor* tensor;
  int level;
  int64_t index;
};

// How many pieces there are at `level`.
int64_t CountPieces(const LoDTensor& tensor, int level);

// The pieces one after the other, with the lengths `outer` above their own. Each must be like a
// piece of `like` at `level`.
LoDTensor JoinPieces(std::span<const Piece> pieces, const LoDTensor& like, int level,
                     std::vector<LoD::Level> outer = {});

}  // namespace skiff::ops
