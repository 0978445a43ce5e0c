// 3 × 3 convolution by Winograd's F(4 × 4, 3 × 3). A tile of 4 × 4 outputs is
//
//   Aᵀ [ Σ over input channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//
// for the filter g and the 6 × 6 input patch d. Over many tiles, each of the 36 positions in the
// brackets is one matrix product. cpu/winograd.cc has A and B. The gradient of the filter is
//
//   Gᵀ [ Σ over tiles of (Bᵀ d B) ⊙ (A dY Aᵀ) ] G
//
// which again is a matrix product for each position.

#include "operators/conv/winograd_conv.h"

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

constexpr int64_t kTaps = 9;

// What a tap of g adds to a position of G g Gᵀ.
float TapWeight(size_t position, size_t tap) {
  return static_cast<float>(kG[position / kWinogradPatch][tap / 3] *
                            kG[position % kWinogradPatch][tap % 3]);
}

int64_t WinogradSize(const FilterShape& shape) {
  return kWinogradPositions * PanelLayout(shape.group_inputs, shape.outputs).size();
}

// Training packs the filter in every step, so this works on a panel's row of outputs at a time.
void PackWinograd(const FilterShape& shape, const float* filter, float* packed) {
  std::array<std::array<float, kTaps>, kWinogradPositions> weights{};
  for (size_t position = 0; position < weights.size(); ++position) {
    for (size_t tap = 0; tap < kTaps; ++tap) weights[position][tap] = TapWeight(position, tap);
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

  // The same for the tile itself, in an image like the output.
  cpu::WinogradPixels Pixels(int64_t tile, const float* image, const float* zeros) const {
    const Image::Position corner = Corner(tile);
    cpu::WinogradPixels pixels;
    auto* pixel = pixels.begin();
    for (int64_t y = corner.y; y < corner.y + kWinogradTile; ++y) {
      for (int64_t x = corner.x; x < corner.x + kWinogradTile; ++x)
        *pixel++ = g_.out.Contains(y, x) ? image + g_.out.Offset(corner.n, 0, y, x) : zeros;
    }
    return pixels;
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
  const int64_t rows = layout.panels().front().tile_rows;
  return kWinogradPositions * layout.size() <= kCachedFloats ? DivideUp(12, rows) * rows : 24;
}

// The forward pass, on blocks of tiles.
class WinogradConvolver {
 public:
  struct Data {
    const float *input, *filter, *zeros;
    cpu::Destination out;
  };

  explicit WinogradConvolver(const ConvGeometry& geometry)
      : g_(geometry),
        tiling_(g_),
        layout_(g_.in.channels, g_.out.channels),
        block_tiles_(TilesPerBlock(layout_)) {}

  int64_t blocks() const { return DivideUp(tiling_.count(), block_tiles_); }
  int64_t block_cost() const { return block_tiles_ * layout_.size() * 2; }
  int64_t scratch_size() const {
    return block_tiles_ * (TileStride(g_.in.channels) + TileStride(g_.out.channels));
  }

  void RunBlock(Threads& threads, int64_t block, const Data& data, float* scratch) const {
    const int64_t first = block * block_tiles_;
    const int64_t tiles = std::min(block_tiles_, tiling_.count() - first);
    const int64_t in_stride = TileStride(g_.in.channels);
    const int64_t out_stride = TileStride(g_.out.channels);
    float* patches = scratch;
    float* products = scratch + block_tiles_ * in_stride;
    const auto share = [&](int64_t count, int64_t cost, const auto& function) {
      threads.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int /*worker*/) {
        [[maybe_unused]] const cpu::DenormalsAsZero flush;
        for (int64_t i = begin; i < end; ++i) function(i);
      });
    };
    share(tiles, in_stride, [&](int64_t t) {
      cpu::WinogradInput(tiling_.Patch(first + t, data.input, data.zeros), g_.in.channels,
                         patches + t * in_stride);
    });
    share(kWinogradPositions, tiles * layout_.size() / 16, [&](int64_t position) {
      const RowTable table(patches + position * g_.in.channels, in_stride, tiles);
      cpu::Multiply({.rows = table.rows(), .run = g_.in.channels},
                    {.data = data.filter + position * layout_.size(), .panels = layout_.panels()},
                    {.data = products + position * g_.out.channels, .stride = out_stride});
    });
    share(tiles, out_stride, [&](int64_t t) {
      const Image::Position corner = tiling_.Corner(first + t);
      cpu::WinogradOutput(products + t * out_stride, g_.out.channels,
                          std::min(kWinogradTile, g_.out.height - corner.y),
                          std::min(kWinogradTile, g_.out.width - corner.x),
                          data.out.From(g_.out.Offset(corner.n, 0, corner.y, corner.x)));
    });
  }

 private:
  ConvGeometry g_;
  Tiling tiling_;
  PanelLayout layout_;
  int64_t block_tiles_;
};

void EmitWinograd(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const WinogradConvolver convolver(g);
  // With too few blocks to go round, the threads share each, and so read a part of the filter each.
  const bool shares_blocks = convolver.blocks() < 2 * emit.workers();
  const auto convolve = [=, activation = operands.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, const float* zeros,
                            float* scratch, float* output) {
    const WinogradConvolver::Data data{
        input, filter, zeros, {output, g.out.width * g.out.channels, bias, residual, activation}};
    Threads caller(1);
    (shares_blocks ? caller : threads)
        .ParallelFor(convolver.blocks(), convolver.block_cost(),
                     [&](int64_t begin, int64_t end, int worker) {
                       Threads alone(1);
                       for (int64_t block = begin; block < end; ++block) {
                         convolver.RunBlock(shares_blocks ? threads : alone, block, data,
                                            scratch + worker * convolver.scratch_size());
                       }
                     });
  };
  const int64_t workers = shares_blocks ? 1 : emit.workers();
  emit.Host<float>(convolve, operands.input, operands.filter, operands.bias, operands.residual,
                   emit.Table(std::vector<float>(static_cast<size_t>(g.in.channels))),
                   emit.Scratch(DType::kFloat32, {workers, convolver.scratch_size()}),
                   operands.output);
}

// Tiles per round of the filter's gradient. A panel this deep fits the L1 cache.
constexpr int64_t kRoundTiles = 96;

// Sets or adds to `sums` [inputs, outputs] the products of one position of `tiles` tiles.
void MultiplyPosition(const ConvGeometry& g, std::span<const cpu::Panel> panels, int64_t tiles,
                      const float* patches, const float* cotangents, bool adds, float* sums) {
  std::array<int64_t, kRoundTiles> starts;
  for (int64_t t = 0; t < tiles; ++t)
    starts[static_cast<size_t>(t)] = t * TileStride(g.in.channels);
  alignas(64) std::array<float, kRoundTiles * cpu::kWidestPanel> packed;
  for (const cpu::Panel& panel : panels) {
    if (panel.columns < panel.width()) packed.fill(0);
    cpu::CopyRows(cotangents + panel.first, TileStride(g.out.channels), packed.data(),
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

// Returns the sums in the brackets, as [36, inputs, outputs].
Operand EmitPositionSums(Emitter& emit, const ConvGeometry& g, const Operand& input,
                         const Operand& cotangent) {
  const Tiling tiling(g);
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const auto multiply = [=, panels = cpu::SplitIntoPanels(0, outputs)](
                            Threads& threads, const float* x, const float* dy, const float* zeros,
                            float* patches, float* cotangents, float* sums) {
    for (int64_t first = 0; first < tiling.count(); first += kRoundTiles) {
      const int64_t tiles = std::min(kRoundTiles, tiling.count() - first);
      threads.ParallelFor(tiles, 40 * (inputs + outputs), [&](int64_t begin, int64_t end, int) {
        for (int64_t t = begin; t < end; ++t) {
          cpu::WinogradInput(tiling.Patch(first + t, x, zeros), inputs,
                             patches + t * TileStride(inputs));
          cpu::WinogradCotangent(tiling.Pixels(first + t, dy, zeros), outputs,
                                 cotangents + t * TileStride(outputs));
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
  emit.Host<float>(multiply, input, cotangent,
                   emit.Table(std::vector<float>(static_cast<size_t>(std::max(inputs, outputs)))),
                   emit.Scratch(DType::kFloat32, {kRoundTiles, TileStride(inputs)}),
                   emit.Scratch(DType::kFloat32, {kRoundTiles, TileStride(outputs)}), sums);
  return sums;
}

}  // namespace

bool RepaysWinograd(const ConvGeometry& g) {
  constexpr int64_t kLeastPixels = 32 * kWinogradTile * kWinogradTile;
  const auto suits = [](const Window& w) {
    return w.size == 3 && w.stride == 1 && w.dilation == 1;
  };
  return g.groups == 1 && suits(g.y) && suits(g.x) && g.out.pixels() >= kLeastPixels &&
         std::min(g.out.height, g.out.width) >= kWinogradTile &&
         std::min(g.in.channels, g.out.channels) >= kWinogradLeastChannels;
}

Operand EmitWinogradFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                               const Operand& cotangent) {
  // The 36 sums of so many channel pairs stay in the L1 cache for all nine taps.
  constexpr int64_t kPiece = 128;
  const int64_t pairs = g.in.channels * g.out.channels;
  std::array<std::array<float, kWinogradPositions>, kTaps> weights{};
  for (size_t tap = 0; tap < kTaps; ++tap) {
    for (size_t p = 0; p < kWinogradPositions; ++p) weights[tap][p] = TapWeight(p, tap);
  }
  const auto combine = [=](Threads& threads, const float* sums, float* taps) {
    threads.ParallelFor(DivideUp(pairs, kPiece), 40 * kPiece, [&](int64_t begin, int64_t end, int) {
      std::array<float, kWinogradPositions * kPiece> piece;
      for (int64_t first = begin * kPiece; first < end * kPiece; first += kPiece) {
        const int64_t count = std::min(kPiece, pairs - first);
        cpu::CopyRows(sums + first, pairs, piece.data(), kPiece, kWinogradPositions, count);
        for (int64_t tap = 0; tap < kTaps; ++tap)
          cpu::WeightedSum(piece.data(), kPiece, weights[static_cast<size_t>(tap)],
                           taps + tap * pairs + first, count);
      }
    });
  };
  const Operand sums = EmitPositionSums(emit, g, input, cotangent);
  Operand taps = emit.Scratch(DType::kFloat32, {kTaps, pairs});
  emit.Host<float>(combine, sums, taps);
  return taps;
}

constinit const ConvMethod kWinogradConv{WinogradSize, PackWinograd, EmitWinograd};

}  // namespace skiff::ops
