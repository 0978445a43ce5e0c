// 3 × 3 convolution by Winograd's F(4 × 4, 3 × 3). A tile of 4 × 4 outputs is
//
//   Aᵀ [ Σ over input channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//
// for the filter g and the 6 × 6 input patch d. Over many tiles, each of the 36 positions in the
// brackets is one matrix product. cpu/winograd.cc has A and B.

#include <algorithm>
#include <array>

#include "operators/common/gemm_driver.h"
#include "operators/conv/fast_conv.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/winograd.h"

namespace skiff::ops {
namespace {

using cpu::kWinogradPatch;
using cpu::kWinogradPositions;
using cpu::kWinogradTile;

constexpr std::array<std::array<double, 3>, kWinogradPatch> kG = {{{1.0 / 4, 0, 0},
                                                                   {-1.0 / 6, -1.0 / 6, -1.0 / 6},
                                                                   {-1.0 / 6, 1.0 / 6, -1.0 / 6},
                                                                   {1.0 / 24, 1.0 / 12, 1.0 / 6},
                                                                   {1.0 / 24, -1.0 / 12, 1.0 / 6},
                                                                   {0, 0, 1}}};

int64_t WinogradSize(const FilterShape& shape) {
  return kWinogradPositions * PanelLayout(shape.group_inputs, shape.outputs).size();
}

// Training packs the filter in every step, so this works on a panel's row of outputs at a time.
void PackWinograd(const FilterShape& shape, const float* filter, float* packed) {
  constexpr int64_t kTaps = 9;
  std::array<std::array<float, kTaps>, kWinogradPositions> weights{};
  for (size_t position = 0; position < weights.size(); ++position) {
    for (size_t tap = 0; tap < kTaps; ++tap) {
      weights[position][tap] = static_cast<float>(kG[position / kWinogradPatch][tap / 3] *
                                                  kG[position % kWinogradPatch][tap % 3]);
    }
  }
  const PanelLayout layout(shape.group_inputs, shape.outputs);
  for (const cpu::Panel& panel : layout.panels()) {
    std::array<float, kTaps * cpu::kWidestPanel> taps{};
    for (int64_t input = 0; input < shape.group_inputs; ++input) {
      cpu::Transpose(filter + shape.Offset(panel.first, input, 0), shape.Offset(1, 0, 0),
                     taps.data(), cpu::kWidestPanel, kTaps, panel.columns);
      float* row = packed + panel.offset + input * panel.width();
      for (int64_t position = 0; position < kWinogradPositions; ++position) {
        cpu::WeightedSum(taps.data(), cpu::kWidestPanel, weights[static_cast<size_t>(position)],
                         row + position * layout.size(), panel.width());
      }
    }
  }
}

class Tiling {
 public:
  explicit Tiling(const ConvGeometry& geometry)
      : g_(geometry),
        down_(DivideUp(g_.out.height, kWinogradTile)),
        across_(DivideUp(g_.out.width, kWinogradTile)) {}

  int64_t count() const { return g_.out.batch * down_ * across_; }

  // Of the tile's first output pixel.
  Image::Position Corner(int64_t tile) const {
    return {tile / across_ / down_, 0, tile / across_ % down_ * kWinogradTile,
            tile % across_ * kWinogradTile};
  }

  // The pixels of a tile's patch, with `zeros` for those off the image.
  cpu::WinogradPatch Patch(int64_t tile, const float* input, const float* zeros) const {
    const Image::Position corner = Corner(tile);
    cpu::WinogradPatch patch;
    auto* pixel = patch.begin();
    for (int64_t dy = 0; dy < kWinogradPatch; ++dy) {
      for (int64_t dx = 0; dx < kWinogradPatch; ++dx) {
        const int64_t y = g_.y.Source(corner.y, dy);
        const int64_t x = g_.x.Source(corner.x, dx);
        *pixel++ = g_.in.Contains(y, x) ? input + g_.in.Offset(corner.n, 0, y, x) : zeros;
      }
    }
    return patch;
  }

 private:
  ConvGeometry g_;
  int64_t down_, across_;
};

// Floats from one tile's 36 transformed pixels to the next tile's. The spare cache line keeps the
// rows of a product from all falling into the same cache set.
int64_t TileStride(int64_t channels) { return kWinogradPositions * channels + 16; }

// A filter that can stay in the L2 cache should, beside few patches. A larger one is read anew for
// each block, which then needs more tiles to pay for that.
int64_t TilesPerBlock(const PanelLayout& layout) {
  constexpr int64_t kCachedFloats = 96 << 10;
  return kWinogradPositions * layout.size() <= kCachedFloats ? 12 : 24;
}

void EmitWinograd(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const Tiling tiling(g);
  const PanelLayout layout(g.in.channels, g.out.channels);
  const int64_t in_stride = TileStride(g.in.channels);
  const int64_t out_stride = TileStride(g.out.channels);
  const int64_t block_tiles = TilesPerBlock(layout);
  const int64_t scratch_size = block_tiles * (in_stride + out_stride);

  const auto convolve = [=, activation = operands.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, const float* zeros,
                            float* scratch, float* output) {
    const auto run_block = [&](int64_t first, int64_t tiles, float* patches, float* products) {
      for (int64_t t = 0; t < tiles; ++t) {
        cpu::WinogradInput(tiling.Patch(first + t, input, zeros), g.in.channels,
                           patches + t * in_stride);
      }
      for (int64_t position = 0; position < kWinogradPositions; ++position) {
        const RowTable table(patches + position * g.in.channels, in_stride, tiles);
        cpu::Multiply({.rows = table.rows(), .run = g.in.channels},
                      {.data = filter + position * layout.size(), .panels = layout.panels()},
                      {.data = products + position * g.out.channels, .stride = out_stride});
      }
      for (int64_t t = 0; t < tiles; ++t) {
        const Image::Position corner = tiling.Corner(first + t);
        const int64_t offset = g.out.Offset(corner.n, 0, corner.y, corner.x);
        cpu::WinogradOutput(products + t * out_stride, g.out.channels,
                            std::min(kWinogradTile, g.out.height - corner.y),
                            std::min(kWinogradTile, g.out.width - corner.x),
                            {.data = output + offset,
                             .stride = g.out.width * g.out.channels,
                             .bias = bias,
                             .residual = OffsetIfAny(residual, offset),
                             .activation = activation});
      }
    };
    const int64_t blocks = DivideUp(tiling.count(), block_tiles);
    threads.ParallelFor(blocks, block_tiles * layout.size() * 2,
                        [&](int64_t begin, int64_t end, int worker) {
                          float* patches = scratch + worker * scratch_size;
                          for (int64_t first = begin * block_tiles; first < end * block_tiles;
                               first += block_tiles) {
                            run_block(first, std::min(block_tiles, tiling.count() - first), patches,
                                      patches + block_tiles * in_stride);
                          }
                        });
  };
  emit.Host<float>(convolve, operands.input, operands.filter, operands.bias, operands.residual,
                   emit.Table(std::vector<float>(static_cast<size_t>(g.in.channels))),
                   emit.Scratch(DType::kFloat32, {emit.workers(), scratch_size}), operands.output);
}

}  // namespace

constinit const ConvMethod kWinogradConv{WinogradSize, PackWinograd, EmitWinograd};

}  // namespace skiff::ops
