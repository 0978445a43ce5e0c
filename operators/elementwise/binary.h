#pragma once

#include <optional>

#include "operators/common/binary_op.h"
#include "operators/common/walk.h"
#include "skiff/emitter.h"

namespace skiff::ops {

struct Binary {
  BinaryOp op = BinaryOp::kAdd;
  int64_t axis = -1;
};

// Pads an operand's shape with extents of 1 up to `rank`, so that it starts at `axis`. If `axis` is
// -1, it is aligned to the last axis. Returns null if it does not fit.
std::optional<Shape> AlignOperand(const Shape& shape, int rank, int64_t axis);

// Returns the broadcast shape, or null unless the ranks are equal and each pair of extents may be
// equal or includes a 1.
std::optional<Shape> Broadcast(const Shape& x, const Shape& y);

// Returns the first of two LoDs that may cover the rows of `shape`.
LoD FirstLoD(const Shape& shape, const LoD& first, const LoD& second);

// Emits the tuned float32 kernel for the CPU or a GPU. `walk` is over x and y.
void EmitFastBinary(Emitter& emit, BinaryOp op, Walk walk, const Operand& x, const Operand& y,
                    const Operand& out);

}  // namespace skiff::ops
