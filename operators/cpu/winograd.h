// The transforms of Winograd's F(4 × 4, 3 × 3), with channels innermost.

#pragma once

#include <array>
#include <cstdint>

#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradPatch = 6;
inline constexpr int64_t kWinogradPositions = kWinogradPatch * kWinogradPatch;
inline constexpr int64_t kWinogradTaps = 9;

// The method evaluates polynomials at 0, ±a, ±b and ∞. These two points have about half of the
// rounding error of the usual 1 and 2, and their powers are exact.
inline constexpr float kWinogradNear = 0.625f;
inline constexpr float kWinogradFar = 1.5f;

// What a tap of the filter g adds to a position of G g Gᵀ.
float WinogradTapWeight(size_t position, size_t tap);

// The pixels that one tile reads, row by row.
using WinogradPatch = std::array<const float*, kWinogradPositions>;

// Writes Bᵀ d B as [36, channels], and returns the sum of the squares of d.
float WinogradInput(const WinogradPatch& patch, int64_t channels, float* transformed);

// The pixels of one tile, row by row.
using WinogradPixels = std::array<const float*, kWinogradTile * kWinogradTile>;

// Writes A dY Aᵀ as [36, channels], and returns the sum of the squares of dY.
float WinogradCotangent(const WinogradPixels& pixels, int64_t channels, float* transformed);

// The pixels of a tile that lie on the image.
struct WinogradExtents {
  int64_t rows, columns;
  int64_t pixel_stride;  // in floats
};

// Writes those pixels of Aᵀ m A, for m as [36, channels]. The stride of `out` is between their
// rows.
void WinogradOutput(const float* products, int64_t channels, const WinogradExtents& extents,
                    const Destination& out);

}  // namespace skiff::ops::cpu
