// The sampling of a deformable convolution, and its gradients. The windows are [batch, channels,
// taps, output pixels]. A sample is one tap at one output pixel, for all the channels of a
// deformable group, which share its place. Samples are numbered as the elements of Mask.

#pragma once

#include <array>
#include <cmath>

#include "operators/common/arithmetic.h"
#include "operators/common/image.h"

namespace skiff::ops {

// The four pixels around a place, in row-major order. The weight of each is the product of a
// vertical and a horizontal one, which are both zero if it is off the image.
template <typename T>
struct TapCorners {
  static constexpr int kCount = 4;
  using Values = std::array<T, kCount>;

  SKIFF_HOST_DEVICE Values Weights(T scale) const {
    Values weights{};
    for (int k = 0; k < kCount; ++k) weights[k] = vertical[k] * horizontal[k] * scale;
    return weights;
  }

  std::array<int64_t, kCount> at{};  // in a plane
  Values vertical{}, horizontal{};
};

struct DeformedTaps {
  Image in;
  Window y, x;
  int64_t out_height, out_width;
  int64_t members;  // channels in a deformable group

  SKIFF_HOST_DEVICE int64_t plane() const { return in.height * in.width; }
  SKIFF_HOST_DEVICE int64_t pixels() const { return out_height * out_width; }
  // Of one deformable group of one image. That is also the size of a channel's windows.
  SKIFF_HOST_DEVICE int64_t samples() const { return y.size * x.size * pixels(); }

  // The channels of a sample, counted over the whole batch.
  SKIFF_HOST_DEVICE Interval ChannelsOf(int64_t sample) const {
    const int64_t first = sample / samples() * members;
    return {first, first + members};
  }

  // Where Offset has the y of a sample. Its x is `pixels()` further on.
  SKIFF_HOST_DEVICE int64_t OffsetOf(int64_t sample) const {
    return 2 * sample - sample % pixels();
  }

  template <typename T>
  SKIFF_HOST_DEVICE TapCorners<T> CornersOf(int64_t sample, const T* offsets) const {
    const int64_t pixel = sample % pixels();
    const int64_t tap = sample % samples() / pixels();
    const T* offset = offsets + OffsetOf(sample);
    const T row = static_cast<T>(y.Source(pixel / out_width, tap / x.size)) + offset[0];
    const T column = static_cast<T>(x.Source(pixel % out_width, tap % x.size)) + offset[pixels()];

    TapCorners<T> corners;
    // A place a whole pixel before the image has no value, and as in Paddle, no slope either.
    if (!(row > -1 && column > -1)) return corners;
    for (int k = 0; k < TapCorners<T>::kCount; ++k) {
      const T h = std::floor(row) + static_cast<T>(k >> 1);
      const T w = std::floor(column) + static_cast<T>(k & 1);
      if (!in.Contains(Saturate<int64_t>(h), Saturate<int64_t>(w))) continue;
      corners.at[k] = static_cast<int64_t>(h) * in.width + static_cast<int64_t>(w);
      corners.vertical[k] = 1 - std::abs(row - h);
      corners.horizontal[k] = 1 - std::abs(column - w);
    }
    return corners;
  }
};

// Writes the windows. An index is a sample.
struct DeformedWindowsBody {
  DeformedTaps taps;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* windows, const T* input, const T* offsets,
                                    const T* mask) const {
    const TapCorners<T> corners = taps.CornersOf(i, offsets);
    const auto& at = corners.at;
    const auto weights = corners.Weights(mask != nullptr ? mask[i] : 1);
    const Interval channels = taps.ChannelsOf(i);
    windows += i % taps.samples();
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      const T* plane = input + c * taps.plane();
      windows[c * taps.samples()] = (weights[0] * plane[at[0]] + weights[1] * plane[at[1]]) +
                                    (weights[2] * plane[at[2]] + weights[3] * plane[at[3]]);
    }
  }
};

// Adds the gradient of the windows to that of the input. Any sample may land on any pixel, so an
// index owns a block of whole planes of one deformable group, and takes their samples in order.
struct DeformedInputGradBody {
  DeformedTaps taps;
  int64_t block_size;

  SKIFF_HOST_DEVICE int64_t blocks() const { return DivideUp(taps.members, block_size); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_input, const T* d_windows, const T* offsets,
                                    const T* mask) const {
    const int64_t group = i / blocks();
    const int64_t first = i % blocks() * block_size;
    const Interval members = Interval{first, first + block_size}.Clip(taps.members);
    d_input += group * taps.members * taps.plane();
    d_windows += group * taps.members * taps.samples();
    for (int64_t s = 0; s < taps.samples(); ++s) {
      const int64_t sample = group * taps.samples() + s;
      const TapCorners<T> corners = taps.CornersOf(sample, offsets);
      const auto weights = corners.Weights(mask != nullptr ? mask[sample] : 1);
      for (int64_t c = members.begin; c < members.end; ++c) {
        T* plane = d_input + c * taps.plane();
        const T d = d_windows[c * taps.samples() + s];
        for (int k = 0; k < TapCorners<T>::kCount; ++k) plane[corners.at[k]] += weights[k] * d;
      }
    }
  }
};

// Writes the gradients of Offset and Mask, either of which may be null. An index is a sample.
struct DeformedOffsetGradBody {
  DeformedTaps taps;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* d_windows, const T* input, const T* offsets,
                                    const T* mask, T* d_offsets, T* d_mask) const {
    constexpr int kCorners = TapCorners<T>::kCount;
    const TapCorners<T> corners = taps.CornersOf(i, offsets);
    const Interval channels = taps.ChannelsOf(i);
    d_windows += i % taps.samples();
    std::array<double, kCorners> d_weights{};
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      const T* plane = input + c * taps.plane();
      const double d = d_windows[c * taps.samples()];
      for (int k = 0; k < kCorners; ++k) d_weights[k] += d * plane[corners.at[k]];
    }

    // A corner's weight grows as the place moves towards it.
    double d_row = 0, d_column = 0, d_scale = 0;
    for (int k = 0; k < kCorners; ++k) {
      d_row += d_weights[k] * corners.horizontal[k] * ((k >> 1) != 0 ? 1 : -1);
      d_column += d_weights[k] * corners.vertical[k] * ((k & 1) != 0 ? 1 : -1);
      d_scale += d_weights[k] * corners.vertical[k] * corners.horizontal[k];
    }
    if (d_mask != nullptr) d_mask[i] = static_cast<T>(d_scale);
    if (d_offsets == nullptr) return;
    const T scale = mask != nullptr ? mask[i] : 1;
    d_offsets[taps.OffsetOf(i)] = static_cast<T>(d_row * scale);
    d_offsets[taps.OffsetOf(i) + taps.pixels()] = static_cast<T>(d_column * scale);
  }
};

}  // namespace skiff::ops
