#pragma once

#include <array>
#include <cmath>

#include "operators/common/image.h"

namespace skiff::ops {

// Writes the windows of a deformable convolution as [batch, channels, taps, output pixels]. An
// index is one tap at one output pixel, for all the channels of a deformable group, which share its
// place.
struct DeformedWindowsBody {
  Image in;
  Window y, x;
  int64_t out_height, out_width;
  int64_t members;  // channels in a deformable group

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* windows, const T* input, const T* offsets,
                                    const T* mask) const {
    const int64_t pixels = out_height * out_width;
    const int64_t taps = y.size * x.size;
    const int64_t pixel = i % pixels;
    const int64_t tap = i / pixels % taps;
    const int64_t first_channel = i / (pixels * taps) * members;  // of the whole batch
    const T* offset = offsets + 2 * (i - pixel) + pixel;
    const T row = static_cast<T>(y.Source(pixel / out_width, tap / x.size)) + offset[0];
    const T column = static_cast<T>(x.Source(pixel % out_width, tap % x.size)) + offset[pixels];

    // The four pixels around the place. One that is off the image has no weight.
    constexpr int kCorners = 4;
    std::array<int64_t, kCorners> at{};
    std::array<T, kCorners> weights{};
    for (int k = 0; k < kCorners; ++k) {
      const T h = std::floor(row) + static_cast<T>(k >> 1);
      const T w = std::floor(column) + static_cast<T>(k & 1);
      if (!(h >= 0 && w >= 0) || !in.Contains(Saturate<int64_t>(h), Saturate<int64_t>(w))) continue;
      at[k] = static_cast<int64_t>(h) * in.width + static_cast<int64_t>(w);
      weights[k] =
          (1 - std::abs(row - h)) * (1 - std::abs(column - w)) * (mask != nullptr ? mask[i] : 1);
    }
    for (int64_t c = first_channel; c < first_channel + members; ++c) {
      const T* plane = input + c * in.height * in.width;
      windows[(c * taps + tap) * pixels + pixel] =
          (weights[0] * plane[at[0]] + weights[1] * plane[at[1]]) +
          (weights[2] * plane[at[2]] + weights[3] * plane[at[3]]);
    }
  }
};

}  // namespace skiff::ops
