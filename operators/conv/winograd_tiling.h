// How Winograd's method cuts an image into tiles, for the forward pass and the filter's gradient.

#pragma once

#include <algorithm>
#include <utility>

#include "operators/conv/bodies.h"
#include "operators/cpu/winograd.h"

namespace skiff::ops {

using cpu::kWinogradPatch;
using cpu::kWinogradPositions;
using cpu::kWinogradTaps;
using cpu::kWinogradTile;
using cpu::WinogradTapWeight;

// Floats from one tile's 36 transformed pixels to the next tile's. The spare cache line keeps the
// rows of a product from all falling into the same cache set.
inline int64_t WinogradTileStride(int64_t channels) { return kWinogradPositions * channels + 16; }

// A tap of the filter.
struct Tap {
  int64_t y = 0, x = 0;
};

// The pixels of a tile are as far apart as the taps of the filter, so that a dilated convolution is
// an ordinary one on each tile.
class WinogradTiling {
 public:
  explicit WinogradTiling(const ConvGeometry& geometry)
      : g_(geometry), down_(Count(g_.out.height, g_.y)), across_(Count(g_.out.width, g_.x)) {}

  int64_t count() const { return g_.out.batch * down_ * across_; }

  // The position of the tile's first output pixel.
  Image::Position Corner(int64_t tile) const {
    return {tile / across_ / down_, 0, Start(tile / across_ % down_, g_.y),
            Start(tile % across_, g_.x)};
  }

  // Calls `function(corner, width)` for each stretch of the tiles that lie side by side. The filter
  // must not be dilated.
  template <typename Function>
  void ForEachLine(Interval tiles, Function function) const {
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      count = std::min(tiles.end - tile, across_ - tile % across_);
      function(Corner(tile), count * kWinogradTile);
    }
  }

  // How many of the tile's rows and columns lie on the output.
  std::pair<int64_t, int64_t> Extents(const Image::Position& corner) const {
    return {Extent(g_.out.height - corner.y, g_.y), Extent(g_.out.width - corner.x, g_.x)};
  }

  // The input pixel under a tap of the window at `corner`, or `zeros` if that is off the image.
  const float* Pixel(const Image::Position& corner, Tap tap, const float* input,
                     const float* zeros) const {
    const int64_t y = g_.y.Source(corner.y, tap.y);
    const int64_t x = g_.x.Source(corner.x, tap.x);
    return g_.in.Contains(y, x) ? input + g_.in.Offset(corner.n, 0, y, x) : zeros;
  }

  // The pixels that a tile reads for the 3 × 3 taps from `first` on.
  cpu::WinogradPatch Patch(const Image::Position& corner, Tap first, const float* input,
                           const float* zeros) const {
    cpu::WinogradPatch patch;
    auto* pixel = patch.begin();
    for (int64_t y = first.y; y < first.y + kWinogradPatch; ++y) {
      for (int64_t x = first.x; x < first.x + kWinogradPatch; ++x)
        *pixel++ = Pixel(corner, {y, x}, input, zeros);
    }
    return patch;
  }

  // The pixels of the tile itself, in an image like the output. The filter must not be dilated.
  cpu::WinogradPixels Pixels(const Image::Position& corner, const float* image,
                             const float* zeros) const {
    cpu::WinogradPixels pixels;
    auto* pixel = pixels.begin();
    for (int64_t y = corner.y; y < corner.y + kWinogradTile; ++y) {
      for (int64_t x = corner.x; x < corner.x + kWinogradTile; ++x)
        *pixel++ = g_.out.Contains(y, x) ? image + g_.out.Offset(corner.n, 0, y, x) : zeros;
    }
    return pixels;
  }

 private:
  // Along one axis, `dilation` tiles interleave to cover 4 × `dilation` pixels.
  static int64_t Count(int64_t pixels, const Window& window) {
    const int64_t span = kWinogradTile * window.dilation;
    return pixels / span * window.dilation + std::min(pixels % span, window.dilation);
  }
  static int64_t Start(int64_t tile, const Window& window) {
    if (window.dilation == 1) return tile * kWinogradTile;  // which saves a slow division
    return tile / window.dilation * kWinogradTile * window.dilation + tile % window.dilation;
  }
  static int64_t Extent(int64_t pixels_left, const Window& window) {
    return pixels_left >= kWinogradTile * window.dilation ? kWinogradTile
                                                          : DivideUp(pixels_left, window.dilation);
  }

  ConvGeometry g_;
  int64_t down_, across_;
};

}  // namespace skiff::ops
