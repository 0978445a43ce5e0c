// The part of a tensor that slice, strided_slice and set_value address.

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "operators/common/strided_copy.h"

namespace skiff::ops {

// What a program asks for, with one start, end and step for each of `axes`. A list is null while it
// is in a tensor of unknown length.
struct Bounds {
  Dims axes;
  std::optional<Shape> starts, ends, steps;
  Dims dropped;  // the axes of one item that the result does not have
  // Going backwards, an end that lies before the first item is moved onto it, unless it is -1.
  bool stops_at_first = false;
};

// The same by axis of the tensor.
class Box {
 public:
  Box(const OpContext& ctx, const Operand& x, const Bounds& bounds);

  const Shape& sizes() const { return sizes_; }
  // The sizes without the dropped axes.
  Shape KeptSizes() const;

  // For kernels, when the box is not empty: the copy of it out of `x`, which has the tensor's
  // shape.
  StridedCopy From(const Operand& x) const;
  // The copy into it, from an array with these strides along its axes. The second is the target.
  std::pair<StridedCopy, Operand> Into(const Operand& x, Address source, const Dims& strides) const;

 private:
  Shape starts_, sizes_, steps_;
  std::vector<bool> dropped_;
};

}  // namespace skiff::ops
