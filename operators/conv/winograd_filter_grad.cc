// The gradient of a 3 × 3 filter by Winograd's method. In the terms of winograd_conv.cc, it is
//
//   Gᵀ [ Σ over tiles of (Bᵀ d B) ⊙ (A dY Aᵀ) ] G
//
// which again is a matrix product for each of the 36 positions.

#include <algorithm>
#include <array>

#include "operators/conv/winograd_conv.h"
#include "operators/conv/winograd_guard.h"
#include "operators/conv/winograd_tiling.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"

namespace skiff::ops {
namespace {

// Tiles per round of the filter's gradient. A panel this deep fits the L1 cache.
constexpr int64_t kRoundTiles = 96;

// Sets or adds to `sums` [inputs, outputs] the products of one position of `tiles` tiles.
void MultiplyPosition(const ConvGeometry& g, std::span<const cpu::Panel> panels, int64_t tiles,
                      const float* patches, const float* cotangents, bool adds, float* sums) {
  std::array<int64_t, kRoundTiles> starts;
  for (int64_t t = 0; t < tiles; ++t)
    starts[static_cast<size_t>(t)] = t * WinogradTileStride(g.in.channels);
  alignas(64) std::array<float, kRoundTiles * cpu::kWidestPanel> packed;
  for (const cpu::Panel& panel : panels) {
    if (panel.columns < panel.width()) packed.fill(0);
    cpu::CopyRows(cotangents + panel.first, WinogradTileStride(g.out.channels), packed.data(),
                  panel.width(), tiles, panel.columns);
    for (int64_t row = 0; row < g.in.channels; row += kBlockRows) {
      const RowTable table(patches + row, 1, std::min(kBlockRows, g.in.channels - row));
      float* out = sums + row * g.out.channels;
      cpu::Multiply({table.rows(), 1, std::span(starts).first(static_cast<size_t>(tiles))},
                    {.data = packed.data(), .panels = {&panel, 1}, .is_cached = true},
                    {.data = out, .stride = g.out.channels, .residual = adds ? out : nullptr});
    }
  }
}

// A round's worth of memory for the two operands, and a flag for each tile of the batch.
struct GradScratch {
  Typed<float> zeros;
  Operand patches, cotangents;
  Typed<bool> has_outlier;
};

// The input or the cotangent.
struct GradOperand {
  const float *pixels, *typical_energies;
};

// Transforms both operands of a tile. Returns whether it has an outlier, and then leaves zeros.
bool TransformOperands(const ConvGeometry& g, const WinogradTiling& tiling, int64_t tile,
                       GradOperand x, GradOperand dy, const float* zeros, float* patch_out,
                       float* cotangent_out) {
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const Image::Position corner = tiling.Corner(tile);
  const auto [rows, columns] = tiling.Extents(corner);
  const cpu::WinogradPatch patch = tiling.Patch(corner, {}, x.pixels, zeros);
  const cpu::WinogradPixels pixels = tiling.Pixels(corner, dy.pixels, zeros);
  const float x_energy = cpu::WinogradInput(patch, inputs, patch_out);
  const float dy_energy = cpu::WinogradCotangent(pixels, outputs, cotangent_out);
  const bool has_outlier =
      HasOutlier(patch, inputs, {x_energy, x.typical_energies[corner.n], rows, columns}) ||
      HasOutlier(pixels, outputs, {dy_energy, dy.typical_energies[corner.n], rows, columns});
  if (has_outlier) {
    std::fill_n(patch_out, kWinogradPositions * inputs, 0.0f);
    std::fill_n(cotangent_out, kWinogradPositions * outputs, 0.0f);
  }
  return has_outlier;
}

// Returns the sums in the brackets, as [36, inputs, outputs], over the tiles with no outlier.
Operand EmitPositionSums(Emitter& emit, const ConvGeometry& g, const Operand& input,
                         const Operand& cotangent, const GradScratch& scratch) {
  const WinogradTiling tiling(g);
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const auto multiply = [=, panels = cpu::SplitIntoPanels(0, outputs)](
                            Threads& threads, const float* x, const float* dy,
                            const float* x_typical, const float* dy_typical, const float* zeros,
                            float* patches, float* cotangents, bool* has_outlier, float* sums) {
    for (int64_t first = 0; first < tiling.count(); first += kRoundTiles) {
      const int64_t tiles = std::min(kRoundTiles, tiling.count() - first);
      threads.ParallelFor(tiles, 40 * (inputs + outputs), [&](int64_t begin, int64_t end, int) {
        [[maybe_unused]] const cpu::DenormalsAsZero flush;
        for (int64_t t = begin; t < end; ++t) {
          has_outlier[first + t] =
              TransformOperands(g, tiling, first + t, {x, x_typical}, {dy, dy_typical}, zeros,
                                patches + t * WinogradTileStride(inputs),
                                cotangents + t * WinogradTileStride(outputs));
        }
      });
      threads.ParallelFor(
          kWinogradPositions, tiles * inputs * outputs / 16, [&](int64_t begin, int64_t end, int) {
            for (int64_t p = begin; p < end; ++p) {
              MultiplyPosition(g, panels, tiles, patches + p * inputs, cotangents + p * outputs,
                               first > 0, sums + p * inputs * outputs);
            }
          });
    }
  };
  Operand sums = emit.Scratch(DType::kFloat32, {kWinogradPositions, inputs, outputs});
  emit.Host<float>(multiply, input, cotangent, EmitTypicalEnergies(emit, g.in, input),
                   EmitTypicalEnergies(emit, g.out, cotangent), scratch.zeros, scratch.patches,
                   scratch.cotangents, scratch.has_outlier, sums);
  return sums;
}

// Adds the tiles with an outlier to `gradient` [taps, inputs, outputs]. The products are the same
// as above, with a pixel in the place of a tile, and the taps of its window as the positions.
void EmitOutlierTiles(Emitter& emit, const ConvGeometry& g, const Operand& input,
                      const Operand& cotangent, const GradScratch& scratch,
                      const Operand& gradient) {
  const WinogradTiling tiling(g);
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const auto add = [=, panels = cpu::SplitIntoPanels(0, outputs)](
                       Threads& threads, const float* x, const float* dy, const float* zeros,
                       float* windows, float* cotangents, const bool* has_outlier, float* taps) {
    int64_t count = 0;
    const auto add_round = [&] {
      threads.ParallelFor(kWinogradTaps, count * inputs * outputs / 16,
                          [&](int64_t begin, int64_t end, int) {
                            for (int64_t tap = begin; tap < end; ++tap) {
                              MultiplyPosition(g, panels, count, windows + tap * inputs, cotangents,
                                               /*adds=*/true, taps + tap * inputs * outputs);
                            }
                          });
      count = 0;
    };
    for (int64_t tile = 0; tile < tiling.count(); ++tile) {
      if (!has_outlier[tile]) continue;
      const Image::Position corner = tiling.Corner(tile);
      const auto [rows, columns] = tiling.Extents(corner);
      if (count + rows * columns > kRoundTiles) add_round();
      const cpu::WinogradPatch patch = tiling.Patch(corner, {}, x, zeros);
      for (int64_t i = 0; i < rows * columns; ++i, ++count) {
        const int64_t row = i / columns;
        const int64_t column = i % columns;
        std::copy_n(dy + g.out.Offset(corner.n, 0, corner.y + row, corner.x + column), outputs,
                    cotangents + count * WinogradTileStride(outputs));
        for (int64_t tap = 0; tap < kWinogradTaps; ++tap) {
          const int64_t pixel = (row + tap / 3) * kWinogradPatch + column + tap % 3;
          std::copy_n(patch[static_cast<size_t>(pixel)], inputs,
                      windows + count * WinogradTileStride(inputs) + tap * inputs);
        }
      }
    }
    if (count > 0) add_round();
  };
  emit.Host<float>(add, input, cotangent, scratch.zeros, scratch.patches, scratch.cotangents,
                   scratch.has_outlier, gradient);
}

}  // namespace

Operand EmitWinogradFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                               const Operand& cotangent) {
  // The 36 sums of so many channel pairs stay in the L1 cache for all nine taps.
  constexpr int64_t kPiece = 128;
  const int64_t pairs = g.in.channels * g.out.channels;
  std::array<std::array<float, kWinogradPositions>, kWinogradTaps> weights{};
  for (size_t tap = 0; tap < kWinogradTaps; ++tap) {
    for (size_t p = 0; p < kWinogradPositions; ++p) weights[tap][p] = WinogradTapWeight(p, tap);
  }
  const auto combine = [=](Threads& threads, const float* sums, float* taps) {
    threads.ParallelFor(DivideUp(pairs, kPiece), 40 * kPiece, [&](int64_t begin, int64_t end, int) {
      std::array<float, kWinogradPositions * kPiece> piece;
      for (int64_t first = begin * kPiece; first < end * kPiece; first += kPiece) {
        const int64_t count = std::min(kPiece, pairs - first);
        cpu::CopyRows(sums + first, pairs, piece.data(), kPiece, kWinogradPositions, count);
        for (int64_t tap = 0; tap < kWinogradTaps; ++tap)
          cpu::WeightedSum(piece.data(), kPiece, weights[static_cast<size_t>(tap)],
                           taps + tap * pairs + first, count);
      }
    });
  };
  const GradScratch scratch{
      emit.Table(std::vector<float>(static_cast<size_t>(std::max(g.in.channels, g.out.channels)))),
      emit.Scratch(DType::kFloat32, {kRoundTiles, WinogradTileStride(g.in.channels)}),
      emit.Scratch(DType::kFloat32, {kRoundTiles, WinogradTileStride(g.out.channels)}),
      emit.Scratch(DType::kBool, {WinogradTiling(g).count()}).As<bool>()};
  const Operand sums = EmitPositionSums(emit, g, input, cotangent, scratch);
  Operand taps = emit.Scratch(DType::kFloat32, {kWinogradTaps, pairs});
  emit.Host<float>(combine, sums, taps);
  EmitOutlierTiles(emit, g, input, cotangent, scratch, taps);
  return taps;
}

}  // namespace skiff::ops
