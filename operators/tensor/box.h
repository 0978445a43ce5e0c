// The part of a tensor that slice, strided_slice and set_value address.

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "operators/common/strided_copy.h"

namespace skiff::ops {

// The bounds as a program gives them, with one start, end and step for each of `axes`. A list is
// null while it is in a tensor of unknown length.
struct Bounds {
  Dims axes;
  std::optional<Shape> starts, ends, steps;
  Dims dropped;  // axes of length 1 that are removed from the result
  // Going backwards, an end that lies before the first item is moved onto it, unless it is -1.
  bool stops_at_first = false;
};

// The resolved bounds, for each axis of the tensor.
class Box {
 public:
  Box(const OpContext& ctx, const Operand& x, const Bounds& bounds);

  const Shape& sizes() const { return sizes_; }
  // The sizes without the dropped axes.
  Shape KeptSizes() const;

  // For kernels: returns the copy that reads a non-empty box out of `x`, which has the tensor's
  // shape.
  StridedCopy From(const Operand& x) const;
  // Returns the copy that writes the box from an array with these strides, and the copy's target.
  std::pair<StridedCopy, Operand> Into(const Operand& x, Address source, const Dims& strides) const;

 private:
  Shape starts_, sizes_, steps_;
  std::vector<bool> dropped_;
};

}  // namespace skiff::ops
