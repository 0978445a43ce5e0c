// Every gather reads, and every scatter writes, blocks of an array at positions given by indices.
// The operators differ only in how indices map to positions, so that is all they have to describe.

#pragma once

#include "operators/index/block_bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

class Blocks {
 public:
  // Whole slices of `x` along `axis`, one for each index.
  static Blocks Slices(const Operand& x, const Operand& indices, int axis);
  // The last axis of `indices` holds coordinates along the leading axes of `x`.
  static Blocks AtCoordinates(const Operand& x, const Operand& indices);
  // Single elements. Each has the coordinates of its index, with the index's value on `axis`.
  static Blocks AlongAxis(const Operand& x, const Operand& indices, int axis);

  // Both emit the check of the indices too. `array` has the shape of `x`.
  void EmitTake(Emitter& emit, const Operand& array, const Operand& out, bool tuned) const;
  void EmitPut(Emitter& emit, const Operand& values, const Operand& array, Merge merge,
               bool include_self = true) const;

 private:
  Blocks(Operand indices, const LocateBody& locate, AroundAxis lines, int64_t run);

  Typed<int64_t> EmitStarts(Emitter& emit) const;

  Operand indices_;
  LocateBody locate_;
  AroundAxis lines_;
  int64_t run_;
};

// For shape rules: returns the shape of all the blocks that `AtCoordinates` finds, or null if its
// rank is not known yet.
std::optional<Shape> ShapeAtCoordinates(const Operand& x, const Operand& indices);

// For shape rules: checks the operands of `AlongAxis`, and returns the non-negative axis.
int CheckAlongAxis(const Operand& x, const Operand& indices, int64_t axis);

}  // namespace skiff::ops
