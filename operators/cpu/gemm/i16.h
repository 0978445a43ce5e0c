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

// Where rounded rows go. Row i starts at words[i * stride], and must be multiplied by
// scales[i * scale_stride] to undo its scaling.
struct RoundedRows {
  static constexpr size_t kMaxRows = 64;

  // The words that rounding may write for a row which is one run of that depth.
  static int64_t SizeOfRow(int64_t depth) { return DivideUp(depth, 2 * kLineFloats) * kLineFloats; }

  float* words;
  int64_t stride;
  float* scales;
  int64_t scale_stride = 1;
};

// The two steps of `MultiplyInt16` for one piece, so that a caller can round its rows while they
// are in the L1 cache. A row that is not finite gives nonsense. The rows of `rounded` are words.
void RoundRows(const LeftMatrix& left, const RoundedRows& to);
void MultiplyRounded(const LeftMatrix& rounded, const float* scales, const RightMatrix& right,
                     const Destination& out);

// As `Multiply` in f32.h. The panels are those of the first piece, and each further piece follows
// `piece_size` words later.
void MultiplyInt16(const LeftMatrix& left, const RightMatrix& right, int64_t piece_size,
                   const Destination& out);

}  // namespace skiff::ops::cpu
