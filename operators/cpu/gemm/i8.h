// The matrix kernel for quantised models. Both operands are levels from -128 to 127, and the sums
// are exact.

#pragma once

#include <cstdint>

#include "operators/cpu/destination.h"
#include "operators/cpu/gemm/matrices.h"

namespace skiff::ops::cpu {

// How levels are kept in words.
//
// VNNI multiplies unsigned bytes by signed ones. So the left matrix holds its levels plus 128, and
// each column of the right records the sum that this adds. Without VNNI, x86 can only add products
// of bytes with saturation, so both matrices hold pairs of int16, for the int16 kernel.
struct Int8Format {
  // No sum of this many products overflows an int32.
  static constexpr int64_t kMaxDepth = (int64_t{1} << 17) - 1;

  int64_t levels_per_word() const { return has_bytes ? 4 : 2; }
  int32_t offset() const { return has_bytes ? 128 : 0; }
  // The word of a left matrix whose levels are all zero.
  uint32_t zeros() const { return has_bytes ? 0x8080'8080 : 0; }
  // Before its words, a panel has a row with each column's scale, and perhaps one with those sums.
  int64_t header_rows() const { return has_bytes ? 2 : 1; }

  bool has_bytes;
};

Int8Format CurrentInt8Format();

// As `Multiply` in f32.h. `left` has at most 64 rows, whose elements are words.
void MultiplyInt8(const LeftMatrix& left, const RightMatrix& right, const Destination& out);

}  // namespace skiff::ops::cpu
