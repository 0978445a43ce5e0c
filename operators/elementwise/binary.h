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

// The shape of an operand within a result of `rank`: it starts at `axis`, or ends with the result
// if that is -1, and has extents of 1 around it. Null if it does not fit.
std::optional<Shape> AlignOperand(const Shape& shape, int rank, int64_t axis);

// Null unless the ranks are equal, and each pair of extents may be equal or holds a 1.
std::optional<Shape> Broadcast(const Shape& x, const Shape& y);

// The first of two LoDs that may cover the rows of `shape`.
LoD FirstLoD(const Shape& shape, const LoD& first, const LoD& second);

// For float32, on the CPU or a GPU. `walk` is over x and y.
void EmitFastBinary(Emitter& emit, BinaryOp op, Walk walk, const Operand& x, const Operand& y,
                    const Operand& out);

}  // namespace skiff::ops
