#include "operators/conv/winograd_guard.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>

#include "operators/cpu/adjoint.h"
#include "operators/cpu/denormals.h"

namespace skiff::ops {
namespace {

bool Exceeds(const GuardedTile& tile, float part) {
  return !std::isfinite(tile.energy) || tile.energy > tile.max_ratio * part;
}

float EnergyOf(const float* pixel, int64_t channels) {
  float energy = 0;
  cpu::AddDots(pixel, 0, pixel, channels, {&energy, 1});
  return energy;
}

// The upper quartile of a few scattered pixels, which a few outliers do not move. It is at most the
// energy of a pixel of ones, since huge values may also fill most of an image.
float TypicalEnergy(const float* image, int64_t pixels, int64_t channels) {
  constexpr size_t kSamples = 12;
  const auto most = static_cast<float>(channels);
  std::array<float, kSamples> energies{};
  for (double place = 0; float& energy : energies) {
    // Steps of the golden ratio line up with no row or column.
    place += std::numbers::phi - (place + std::numbers::phi < 2 ? 1 : 2);
    const auto pixel = static_cast<int64_t>(place * static_cast<double>(pixels));
    energy = std::min(most, EnergyOf(image + pixel * channels, channels));
  }
  std::ranges::nth_element(energies, energies.begin() + kSamples / 4, std::greater());
  return energies[kSamples / 4];
}

// The least energy among the windows of the tile's outputs.
template <int64_t kSide, int64_t kWindow>
float WeakestWindow(std::span<const float* const> pixels, int64_t channels,
                    const GuardedTile& tile) {
  std::array<float, kSide * kSide> energies{};
  for (int64_t y = 0; y < tile.rows + kWindow - 1; ++y) {
    for (int64_t x = 0; x < tile.columns + kWindow - 1; ++x) {
      const auto i = static_cast<size_t>(y * kSide + x);
      energies[i] = EnergyOf(pixels[i], channels);
    }
  }
  float weakest = INFINITY;
  for (int64_t y = 0; y < tile.rows; ++y) {
    for (int64_t x = 0; x < tile.columns; ++x) {
      float sum = 0;
      for (int64_t tap = 0; tap < kWindow * kWindow; ++tap)
        sum += energies[static_cast<size_t>((y + tap / kWindow) * kSide + x + tap % kWindow)];
      weakest = std::min(weakest, sum);
    }
  }
  return weakest;
}

// A quick lower bound on that: every window of a patch holds one of its middle pixels. Only the
// fourth row and column of windows need the later ones.
float WeakestMiddlePixel(const cpu::WinogradPatch& patch, int64_t channels,
                         const GuardedTile& tile) {
  float weakest = INFINITY;
  for (int64_t y = 2; y <= std::max<int64_t>(2, tile.rows - 1); ++y) {
    for (int64_t x = 2; x <= std::max<int64_t>(2, tile.columns - 1); ++x) {
      const float* pixel = patch[static_cast<size_t>(y * cpu::kWinogradPatch + x)];
      weakest = std::min(weakest, EnergyOf(pixel, channels));
    }
  }
  return weakest;
}

}  // namespace

Typed<float> EmitTypicalEnergies(Emitter& emit, const Image& image, const Operand& pixels) {
  const auto measure = [image](Threads& threads, const float* batch, float* energies) {
    threads.ParallelFor(image.batch, 400 + image.channels, [&](int64_t begin, int64_t end, int) {
      [[maybe_unused]] const cpu::DenormalsAsZero flush;
      const int64_t count = image.height * image.width;
      for (int64_t n = begin; n < end; ++n)
        energies[n] = TypicalEnergy(batch + image.Offset(n, 0, 0, 0), count, image.channels);
    });
  };
  const Operand energies = emit.Scratch(DType::kFloat32, {image.batch});
  emit.Host<float>(measure, pixels, energies);
  return energies.As<float>();
}

bool HasOutlier(const cpu::WinogradPatch& patch, int64_t channels, const GuardedTile& tile) {
  return Exceeds(tile, tile.typical) && Exceeds(tile, WeakestMiddlePixel(patch, channels, tile)) &&
         Exceeds(tile, WeakestWindow<cpu::kWinogradPatch, 3>(patch, channels, tile));
}

bool HasOutlier(const cpu::WinogradPixels& pixels, int64_t channels, const GuardedTile& tile) {
  // A tile's only pixel has no neighbour to be measured against, and is cheap to add directly.
  return Exceeds(tile, tile.typical) &&
         (tile.rows * tile.columns == 1 ||
          Exceeds(tile, WeakestWindow<cpu::kWinogradTile, 1>(pixels, channels, tile)));
}

}  // namespace skiff::ops
