// Operators that only move elements (transpose2, slice, pixel_shuffle, reorg, ...) each describe a
// strided copy, and share the two kernels here.

#pragma once

#include <optional>
#include <vector>

#include "operators/common/walk.h"
#include "skiff/emitter.h"

namespace skiff::ops {

struct StridedCopy {
  Address source;
  Walk walk;  // over the source and the target, in the target's order
};

// Fills a dense target of `dims`, reading `source` with `strides`.
StridedCopy Gather(Address source, const Dims& dims, const Dims& strides);

// Reads `source` as an array of `dims`. Axis i of the target is axis order[i] of the source.
StridedCopy Permute(Address source, const Dims& dims, const Dims& order);

// Returns the copy that moves each element from `source` back to where `copy` read it. Its target
// starts where `copy.source` did. No two elements of `copy` may have the same source.
StridedCopy Inverse(const StridedCopy& copy, Address source);

// Item i of the result is items[order[i]].
template <typename T>
std::vector<T> Reorder(const std::vector<T>& items, const Dims& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t from : order) result.push_back(items[static_cast<size_t>(from)]);
  return result;
}

inline Dims ToChannelsLast() { return {0, 2, 3, 1}; }
inline Dims ToChannelsFirst() { return {0, 3, 1, 2}; }

// Where an axis of an NCHW image is in NHWC. It may count from the end. Null if there is no such.
inline std::optional<int64_t> AxisChannelsLast(int64_t axis) {
  if (axis < -4 || axis >= 4) return std::nullopt;
  return ToChannelsFirst()[static_cast<size_t>((axis + 4) % 4)];
}

// The `ChannelsLast` of an operator whose only attribute that depends on the layout is `axis`.
template <typename Attrs>
bool MoveAxis(Attrs& attrs) {
  const std::optional<int64_t> moved = AxisChannelsLast(attrs.axis);
  attrs.axis = moved.value_or(attrs.axis);
  return moved.has_value();
}

// The same operand, starting `elements` further on.
Operand Advance(Operand operand, int64_t elements);

void EmitZeros(Emitter& emit, const Operand& target);
void EmitCopy(Emitter& emit, const StridedCopy& copy, const Operand& target);
// Emits the tuned copy for the plan's device.
void EmitFastCopy(Emitter& emit, const StridedCopy& copy, const Operand& target);

// Initialises `out` as a copy of `x`, so that later steps can update a part of it. On the host this
// is free if nothing reads `x` later, because `out` then reuses its memory. `others` are the
// addresses that those steps read.
void EmitCopyToUpdate(Emitter& emit, const Operand& x, const Operand& out,
                      std::initializer_list<Address> others);

// Returns a dense copy of an operand in scratch memory, with its axes in `order`.
Operand EmitPermuted(Emitter& emit, const Operand& operand, const Dims& order);

// These serve as the `Kernel`, `Fast` and `Gpu` of an operator that computes Out by the copy
// `kDescribe(attrs, emit)`.
template <auto kDescribe, typename Attrs>
void CopyKernel(const Attrs& attrs, Emitter& emit) {
  EmitCopy(emit, kDescribe(attrs, emit), emit.Out("Out"));
}

template <auto kDescribe, typename Attrs>
bool FastCopyKernel(const Attrs& attrs, Emitter& emit) {
  const StridedCopy copy = kDescribe(attrs, emit);
  if (copy.walk.rank == 0 || (copy.walk.rank == 1 && copy.walk.axes[0].first == 1)) {
    emit.View(emit.Out("Out"), copy.source);
  } else {
    EmitFastCopy(emit, copy, emit.Out("Out"));
  }
  return true;
}

}  // namespace skiff::ops
