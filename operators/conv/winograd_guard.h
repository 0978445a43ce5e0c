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

struct GuardedTile {
  float energy;           // of the whole square
  float typical;          // of a pixel in its image
  int64_t rows, columns;  // of its outputs that lie on the image
};

// Whether a patch is not finite, or is far larger than the 3 × 3 window of one of its outputs.
bool HasOutlier(const cpu::WinogradPatch& patch, int64_t channels, const GuardedTile& tile);

// The same for a tile of a cotangent, where a window is one pixel.
bool HasOutlier(const cpu::WinogradPixels& pixels, int64_t channels, const GuardedTile& tile);

}  // namespace skiff::ops
