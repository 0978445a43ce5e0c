// The int16 matrix kernel. Its operands and its result are float32 to the caller.
//
// Each row of the left matrix, and each column of the right, is scaled to a fixed norm and rounded.
// By the Cauchy-Schwarz inequality, no sum of their products can exceed the product of the two
// norms, which fits in an int32. docs/precision.md derives the error.

#pragma once

#include <cstdint>

#include "operators/cpu/destination.h"
#include "operators/cpu/gemm/matrices.h"

namespace skiff::ops::cpu {

// A deep product is cut into even pieces with scales of their own. That bounds the error, and the
// memory for the rounded rows, whatever the depth.
struct Int16Pieces {
  static constexpr int64_t kMaxDepth = 512;

  explicit Int16Pieces(int64_t whole_depth)
      : depth(2 * DivideUp(whole_depth, 2 * DivideUp(whole_depth, kMaxDepth))),
        count(DivideUp(whole_depth, depth)) {}

  // A piece of the right matrix is packed like a float matrix with this many rows. The first holds
  // the columns' scales, and each other one the pairs from two rows of the piece.
  int64_t packed_depth() const { return 1 + depth / 2; }

  int64_t depth;  // of each but perhaps the last
  int64_t count;
};

// Whether this CPU multiplies by a matrix of that size faster in int16 than in float32.
bool Int16Pays(int64_t depth, int64_t columns);

// Rounds `depth` rows of a float panel, which make one piece, into `packed`. Returns false if they
// have no scale, because some are huge or not finite.
bool QuantizePanel(const float* panel, int64_t depth, int64_t width, float* packed);

// As `Multiply` in f32.h. The panels are those of the first piece, and each further piece follows
// `piece_size` words later.
void MultiplyInt16(const LeftMatrix& left, const RightMatrix& right, int64_t piece_size,
                   const Destination& out);

}  // namespace skiff::ops::cpu
