#pragma once

#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

enum class Layout : uint8_t { kNCHW, kNHWC };

// The extents and the layout of a batch of images.
struct Image {
  struct Position {
    int64_t n, c, y, x;
  };

  int64_t batch, channels, height, width;
  Layout layout;

  SKIFF_HOST_DEVICE int64_t pixels() const { return batch * height * width; }

  SKIFF_HOST_DEVICE bool Contains(int64_t y, int64_t x) const {
    return y >= 0 && y < height && x >= 0 && x < width;
  }

  SKIFF_HOST_DEVICE int64_t Offset(int64_t n, int64_t c, int64_t y, int64_t x) const {
    return layout == Layout::kNCHW ? ((n * channels + c) * height + y) * width + x
                                   : ((n * height + y) * width + x) * channels + c;
  }

  // Moves on to the next pixel, in row-major order.
  SKIFF_HOST_DEVICE void Advance(Position& at) const {
    if (++at.x < width) return;
    at.x = 0;
    if (++at.y < height) return;
    at.y = 0;
    ++at.n;
  }

  // The inverse of `Offset`.
  SKIFF_HOST_DEVICE Position Locate(int64_t i) const {
    const int64_t n = i / (channels * height * width);
    if (layout == Layout::kNCHW) {
      return {n, i / (height * width) % channels, i / width % height, i % width};
    }
    return {n, i % channels, i / (channels * width) % height, i / channels % width};
  }
};

// How a window slides along one axis.
struct Window {
  int64_t size, stride, dilation, pad;

  // Returns the input coordinate that `tap` reads for the output coordinate `at`.
  SKIFF_HOST_DEVICE int64_t Source(int64_t at, int64_t tap) const {
    return at * stride - pad + tap * dilation;
  }
};

}  // namespace skiff::ops
