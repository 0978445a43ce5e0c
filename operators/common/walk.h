#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "skiff/element.h"

namespace skiff::ops {

// Iterates over two arrays at once, each with its own strides. They may be the source and the
// target of a copy, or the two operands of a broadcast. Positions are numbered in row-major order.
struct Walk {
  struct Axis {
    int64_t size = 1;
    int64_t first = 0;   // the stride in the first array
    int64_t second = 0;  // and in the second
  };
  struct Offsets {
    int64_t first = 0;
    int64_t second = 0;
  };

  // Drops axes of size 1, and merges adjacent axes that are contiguous with each other in both
  // arrays.
  static Walk Over(std::span<const Axis> axes);

  int64_t count() const;

  // Takes an axis out, so that an inner loop can run over it.
  Axis Remove(int axis);
  // Removes and returns the last axis, or returns an axis of size 1 if there is none.
  Axis RemoveLast() { return rank == 0 ? Axis{} : Remove(rank - 1); }

  SKIFF_HOST_DEVICE Offsets At(int64_t position) const {
    Offsets offsets;
    for (int i = rank - 1; i >= 0; --i) {
      const int64_t index = position % axes[i].size;
      position /= axes[i].size;
      offsets.first += index * axes[i].first;
      offsets.second += index * axes[i].second;
    }
    return offsets;
  }

  int rank = 0;
  std::array<Axis, kMaxRank> axes{};
};

// Iterates over the positions of a walk in order. The walk must outlive the cursor.
class WalkCursor {
 public:
  WalkCursor(const Walk& walk, int64_t position) : walk_(walk), offsets_(walk.At(position)) {
    for (int i = walk.rank - 1; position > 0; position /= walk.axes[i--].size)
      indices_[i] = position % walk.axes[i].size;
  }

  const Walk::Offsets& offsets() const { return offsets_; }

  void Advance() {
    for (int i = walk_.rank - 1; i >= 0; --i) {
      const Walk::Axis& axis = walk_.axes[i];
      const int64_t steps = indices_[i] + 1 < axis.size ? 1 : -indices_[i];
      indices_[i] += steps;
      offsets_ = {offsets_.first + steps * axis.first, offsets_.second + steps * axis.second};
      if (steps > 0) return;
    }
  }

 private:
  const Walk& walk_;
  Walk::Offsets offsets_;
  std::array<int64_t, kMaxRank> indices_{};
};

// The strides of a dense array, in elements.
std::vector<int64_t> RowMajorStrides(std::span<const int64_t> dims);

// Returns the walk that broadcasts two dense arrays of the same rank, whose extents are equal or 1.
Walk BroadcastWalk(std::span<const int64_t> first, std::span<const int64_t> second);

}  // namespace skiff::ops
