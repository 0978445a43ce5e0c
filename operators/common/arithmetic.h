#pragma once

#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// Returns a / b rounded up, for a >= 0 and b > 0.
SKIFF_HOST_DEVICE constexpr int64_t DivideUp(int64_t a, int64_t b) {
  return a / b + (a % b == 0 ? 0 : 1);
}

// The integers in [begin, end).
struct Interval {
  int64_t begin, end;

  SKIFF_HOST_DEVICE int64_t size() const { return end > begin ? end - begin : 0; }

  SKIFF_HOST_DEVICE bool Contains(int64_t i) const { return i >= begin && i < end; }

  // Returns the intersection with [0, limit).
  SKIFF_HOST_DEVICE Interval Clip(int64_t limit) const {
    const auto clip = [limit](int64_t i) { return i < 0 ? 0 : (i > limit ? limit : i); };
    return {clip(begin), clip(end)};
  }
};

// Splits [0, length) into `parts` equal parts, and returns part `index` with its bounds rounded
// outwards.
SKIFF_HOST_DEVICE constexpr Interval PartOf(int64_t length, int64_t parts, int64_t index) {
  return {index * length / parts, DivideUp((index + 1) * length, parts)};
}

// An array viewed as [outer, size, inner] around one of its axes. A "line" is one of its outer ×
// inner rows along that axis, and has `size` elements.
struct AroundAxis {
  int64_t outer, size, inner;

  // Returns the offset of a line's first element. The others follow with a stride of `inner`.
  SKIFF_HOST_DEVICE int64_t LineStart(int64_t line) const {
    return line / inner * size * inner + line % inner;
  }
};

}  // namespace skiff::ops
