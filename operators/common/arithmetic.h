#pragma once

#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// For a >= 0 and b > 0.
SKIFF_HOST_DEVICE constexpr int64_t DivideUp(int64_t a, int64_t b) {
  return a / b + (a % b == 0 ? 0 : 1);
}

// The whole numbers in [begin, end).
struct Interval {
  int64_t begin, end;

  SKIFF_HOST_DEVICE int64_t size() const { return end > begin ? end - begin : 0; }

  SKIFF_HOST_DEVICE bool Contains(int64_t i) const { return i >= begin && i < end; }

  // The part within [0, limit).
  SKIFF_HOST_DEVICE Interval Clip(int64_t limit) const {
    const auto clip = [limit](int64_t i) { return i < 0 ? 0 : (i > limit ? limit : i); };
    return {clip(begin), clip(end)};
  }
};

// Part `index` of [0, length) cut into `parts`, each rounded outwards.
SKIFF_HOST_DEVICE constexpr Interval PartOf(int64_t length, int64_t parts, int64_t index) {
  return {index * length / parts, DivideUp((index + 1) * length, parts)};
}

// An array seen as [outer, size, inner], around one of its axes.
struct AroundAxis {
  int64_t outer, size, inner;
};

}  // namespace skiff::ops
