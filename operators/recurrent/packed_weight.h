// The weight of a recurrence, as the CPU's matrix kernel reads it.

#pragma once

#include <span>
#include <vector>

#include "operators/cpu/gemm/layout.h"
#include "operators/recurrent/recurrence.h"

namespace skiff::ops {

// The layout of the parts of a weight, each packed for the matrix kernel, and stored consecutively.
class PackedWeight {
 public:
  // Whether states are multiplied by each part, or gradients of gates by its transposition.
  enum Direction : uint8_t { kForward, kBackward };

  PackedWeight(const Cell& cell, Direction direction);

  int64_t size() const { return size_; }
  Interval ColumnsOf(size_t part) const { return parts_[part].source.columns; }

  // `transposed` is that of `Recurrence`.
  void Pack(Threads& threads, const float* weight, bool transposed, float* packed) const;
  // Packs the weight in each run, unless it is packed already.
  Operand EmitPacked(Emitter& emit, const Operand& weight, bool transposed) const;

  // Multiplies the rows by one part.
  void Multiply(size_t part, std::span<const float* const> rows, const float* packed,
                const cpu::Destination& out) const;

 private:
  struct Part {
    WeightPart source;
    int64_t depth;
    PanelLayout layout;
    int64_t start;
  };

  Direction direction_;
  std::vector<Part> parts_;
  int64_t size_ = 0;
};

}  // namespace skiff::ops
