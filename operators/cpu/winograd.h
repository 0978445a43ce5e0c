// The transforms of Winograd's F(4 × 4, 3 × 3), with channels innermost.

#pragma once

#include <array>
#include <cstdint>

#include "operators/cpu/destination.h"

namespace skiff::ops::cpu {

inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradPatch = 6;
inline constexpr int64_t kWinogradPositions = kWinogradPatch * kWinogradPatch;

// The pixels that one tile reads, row by row.
using WinogradPatch = std::array<const float*, kWinogradPositions>;

// Writes Bᵀ d B as [36, channels], and returns the sum of the squares of d.
float WinogradInput(const WinogradPatch& patch, int64_t channels, float* transformed);

// The pixels of one tile, row by row.
using WinogradPixels = std::array<const float*, kWinogradTile * kWinogradTile>;

// Writes A dY Aᵀ as [36, channels], and returns the sum of the squares of dY.
float WinogradCotangent(const WinogradPixels& pixels, int64_t channels, float* transformed);

// Writes the first `rows` × `columns` pixels of Aᵀ m A, for m as [36, channels]. The stride of
// `out` is between image rows.
void WinogradOutput(const float* products, int64_t channels, int64_t rows, int64_t columns,
                    const Destination& out);

}  // namespace skiff::ops::cpu
