// Every gather reads, and every scatter writes, blocks of an array at places that indices name.
// They differ only in how indices give places, which is all that an operator has to describe.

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
  // Single elements. Each is where its index is, except that the index gives its place on `axis`.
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

// For rules: the shape of all the blocks that `AtCoordinates` finds. Null while its rank is
// unknown.
std::optional<Shape> ShapeAtCoordinates(const Operand& x, const Operand& indices);

// For rules: checks the operands of `AlongAxis`, and returns the axis from the front.
int CheckAlongAxis(const Operand& x, const Operand& indices, int64_t axis);

}  // namespace skiff::ops
