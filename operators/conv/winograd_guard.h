// Winograd mixes all the pixels of a square, and relies on the unwanted terms to cancel. So its
// rounding error in each output is relative to the whole square, and a NaN or an infinity reaches
// all of them. These find the tiles where that would show, which are then computed directly.
// The energy of some pixels is the sum of their squares, over all channels.

#pragma once

#include "operators/common/image.h"
#include "operators/cpu/winograd.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The energy of an ordinary pixel in each image of a channels-last batch. Every window counts as at
// least that, so an object on a background of zeros is no outlier.
Typed<float> EmitTypicalEnergies(Emitter& emit, const Image& image, const Operand& pixels);

// The error of an output is about 10⁻⁶ of the square's norm times the filter's. A norm of up to 64
// times the window's keeps that near 10⁻⁴ of the window's own scale, and real activations seldom
// vary more.
inline constexpr float kMaxEnergyRatio = 64 * 64;
// In int16 that error is hundreds of times as large, so the square may have only 16 times the norm.
inline constexpr float kMaxInt16EnergyRatio = 16 * 16;

struct GuardedTile {
  float energy;           // of the whole square
  float typical;          // of a pixel in its image
  int64_t rows, columns;  // of its outputs that lie on the image
  float max_ratio = kMaxEnergyRatio;
};

// Whether a patch is not finite, or is far larger than the 3 × 3 window of one of its outputs.
bool HasOutlier(const cpu::WinogradPatch& patch, int64_t channels, const GuardedTile& tile);

// The same for a tile of a cotangent, where a window is one pixel.
bool HasOutlier(const cpu::WinogradPixels& pixels, int64_t channels, const GuardedTile& tile);

}  // namespace skiff::ops
