#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "skiff/element.h"

namespace skiff::ops {

// Steps through two arrays at once, each with strides of its own: the source and the target of a
// copy, or the two operands of a broadcast. Positions are numbered in row-major order.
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

  // Drops axes of size 1, and merges neighbours that both arrays step through as one.
  static Walk Over(std::span<const Axis> axes);

  int64_t count() const;

  // Takes an axis out, so that an inner loop can run over it.
  Axis Remove(int axis);
  // The last axis, or one of size 1 if there is none.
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

// The strides of a dense array, in elements.
std::vector<int64_t> RowMajorStrides(std::span<const int64_t> dims);

// Over the broadcast of two dense arrays of the same rank, whose extents are equal or 1.
Walk BroadcastWalk(std::span<const int64_t> first, std::span<const int64_t> second);

}  // namespace skiff::ops
