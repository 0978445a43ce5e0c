// 3 × 3 convolution by Winograd's F(4 × 4, 3 × 3). A tile of 4 × 4 outputs is
//
//   Aᵀ [ Σ over input channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//
// for the filter g and the 6 × 6 input patch d. Over many tiles, each of the 36 positions in the
// brackets is one matrix product. cpu/winograd.cc has A and B. The gradient of the filter is
//
//   Gᵀ [ Σ over tiles of (Bᵀ d B) ⊙ (A dY Aᵀ) ] G
//
// which again is a matrix product for each position. A tile with an outlier goes by the plain sums
// instead (winograd_guard.h).

#include "operators/conv/winograd_conv.h"

#include <algorithm>
#include <array>
#include <utility>

#include "operators/conv/fast_conv.h"
#include "operators/conv/winograd_guard.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/denormals.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"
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

// The 36 matrices of G g Gᵀ are followed by g itself, as one matrix of taps × inputs rows.
int64_t WinogradSize(const FilterShape& shape) {
  return (kWinogradPositions + kTaps) *
         PanelLayout<float>(shape.group_inputs, shape.outputs).size();
}

// Training packs the filter in every step, so this works on a panel's row of outputs at a time.
void PackWinograd(const FilterShape& shape, const float* filter, float* packed) {
  std::array<std::array<float, kTaps>, kWinogradPositions> weights{};
  for (size_t position = 0; position < weights.size(); ++position) {
    for (size_t tap = 0; tap < kTaps; ++tap) weights[position][tap] = TapWeight(position, tap);
  }
  const PanelLayout<float> layout(shape.group_inputs, shape.outputs);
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
      float* plain = packed + kWinogradPositions * layout.size() + kTaps * panel.offset;
      cpu::CopyRows(taps.data(), cpu::kWidestPanel, plain + input * panel.width(),
                    shape.group_inputs * panel.width(), kTaps, panel.width());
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

  // The position of the tile's first output pixel.
  Image::Position Corner(int64_t tile) const {
    return {tile / across_ / down_, 0, tile / across_ % down_ * kWinogradTile,
            tile % across_ * kWinogradTile};
  }

  // How many of the tile's rows and columns lie on the output.
  std::pair<int64_t, int64_t> Extents(const Image::Position& corner) const {
    return {std::min(kWinogradTile, g_.out.height - corner.y),
            std::min(kWinogradTile, g_.out.width - corner.x)};
  }

  // The pixels of a tile's patch, with `zeros` for those off the image.
  cpu::WinogradPatch Patch(const Image::Position& corner, const float* input,
                           const float* zeros) const {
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
  ConvGeometry g_;
  int64_t down_, across_;
};

// Floats from one tile's 36 transformed pixels to the next tile's. The spare cache line keeps the
// rows of a product from all falling into the same cache set.
int64_t TileStride(int64_t channels) { return kWinogradPositions * channels + 16; }

constexpr int64_t kMaxBlockTiles = 24;

// If the filter fits the L2 cache, a block has few tiles, so that the filter stays there. A larger
// filter is read again for each block, so a block then has more tiles to pay for that.
int64_t TilesPerBlock(const PanelLayout<float>& layout) {
  constexpr int64_t kCachedFloats = 96 << 10;
  const int64_t rows = layout.panels().front().tile_rows;
  return kWinogradPositions * layout.size() <= kCachedFloats ? DivideUp(12, rows) * rows
                                                             : kMaxBlockTiles;
}

// The forward pass, on blocks of tiles.
class WinogradConvolver {
 public:
  struct Data {
    const float *input, *filter, *zeros, *typical_energies;
    cpu::Destination out;
  };

  explicit WinogradConvolver(const ConvGeometry& geometry)
      : g_(geometry),
        tiling_(g_),
        layout_(g_.in.channels, g_.out.channels),
        plain_layout_(kTaps * g_.in.channels, g_.out.channels),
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
    std::array<bool, kMaxBlockTiles> has_outlier{};
    share(tiles, in_stride, [&](int64_t t) {
      const Image::Position corner = tiling_.Corner(first + t);
      const auto [rows, columns] = tiling_.Extents(corner);
      const cpu::WinogradPatch patch = tiling_.Patch(corner, data.input, data.zeros);
      const float energy = cpu::WinogradInput(patch, g_.in.channels, patches + t * in_stride);
      has_outlier[static_cast<size_t>(t)] = HasOutlier(
          patch, g_.in.channels, {energy, data.typical_energies[corner.n], rows, columns});
    });
    share(kWinogradPositions, tiles * layout_.size() / 16, [&](int64_t position) {
      const RowTable<float> table(patches + position * g_.in.channels, in_stride, tiles);
      cpu::Multiply({.rows = table.rows(), .run = g_.in.channels},
                    {.data = data.filter + position * layout_.size(), .panels = layout_.panels()},
                    {.data = products + position * g_.out.channels, .stride = out_stride});
    });
    share(tiles, out_stride, [&](int64_t t) {
      const Image::Position corner = tiling_.Corner(first + t);
      const auto [rows, columns] = tiling_.Extents(corner);
      const cpu::Destination out = data.out.From(g_.out.Offset(corner.n, 0, corner.y, corner.x));
      float* sums = products + t * out_stride;
      if (has_outlier[static_cast<size_t>(t)]) {
        SumWindows(corner, data, patches + t * in_stride, sums);
        StoreSums(sums, rows, columns, out);
      } else {
        cpu::WinogradOutput(sums, g_.out.channels, rows, columns, out);
      }
    });
  }

 private:
  // Computes a tile without the transforms, as [16, outputs]. `patch` is scratch memory.
  void SumWindows(const Image::Position& corner, const Data& data, float* patch,
                  float* sums) const {
    const int64_t channels = g_.in.channels;
    for (float* to = patch; const float* pixel : tiling_.Patch(corner, data.input, data.zeros))
      to = std::copy_n(pixel, channels, to);
    const int64_t row_size = kWinogradPatch * channels;
    RowTable<float> windows;
    for (int64_t y = 0; y < kWinogradTile; ++y) {
      for (int64_t x = 0; x < kWinogradTile; ++x) windows.Add(patch + y * row_size + x * channels);
    }
    cpu::Multiply({windows.rows(), 3 * channels, std::array{int64_t{0}, row_size, 2 * row_size}},
                  {.data = data.filter + kWinogradPositions * layout_.size(),
                   .panels = plain_layout_.panels()},
                  {.data = sums, .stride = g_.out.channels, .bias = data.out.bias});
  }

  void StoreSums(float* sums, int64_t rows, int64_t columns, const cpu::Destination& out) const {
    const int64_t count = columns * g_.out.channels;
    for (int64_t y = 0; y < rows; ++y, sums += kWinogradTile * g_.out.channels) {
      const cpu::Destination row = out.From(y * out.stride);
      if (row.residual != nullptr)
        cpu::Combine(BinaryOp::kAdd, {sums}, {row.residual}, sums, 1, count);
      cpu::Activate(out.activation, sums, row.data, count);
    }
  }

  ConvGeometry g_;
  Tiling tiling_;
  PanelLayout<float> layout_, plain_layout_;
  int64_t block_tiles_;
};

void EmitWinograd(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const WinogradConvolver convolver(g);
  // If there are fewer blocks than the threads need, they share each block, and each thread reads
  // only a part of the filter.
  const bool shares_blocks = convolver.blocks() < 2 * emit.workers();
  const auto convolve = [=, activation = operands.epilogue.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, const float* zeros,
                            const float* typical_energies, float* scratch, float* output) {
    const WinogradConvolver::Data data{
        input,
        filter,
        zeros,
        typical_energies,
        {output, g.out.width * g.out.channels, bias, residual, activation}};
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
  emit.Host<float>(
      convolve, operands.input, operands.filter, operands.epilogue.bias, operands.epilogue.residual,
      emit.Table(std::vector<float>(static_cast<size_t>(g.in.channels))),
      EmitTypicalEnergies(emit, g.in, operands.input),
      emit.Scratch(DType::kFloat32, {workers, convolver.scratch_size()}), operands.output);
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
      const RowTable<float> table(patches + row, 1, std::min(kBlockRows, g.in.channels - row));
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
bool TransformOperands(const ConvGeometry& g, const Tiling& tiling, int64_t tile, GradOperand x,
                       GradOperand dy, const float* zeros, float* patch_out, float* cotangent_out) {
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const Image::Position corner = tiling.Corner(tile);
  const auto [rows, columns] = tiling.Extents(corner);
  const cpu::WinogradPatch patch = tiling.Patch(corner, x.pixels, zeros);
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
  const Tiling tiling(g);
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
          has_outlier[first + t] = TransformOperands(
              g, tiling, first + t, {x, x_typical}, {dy, dy_typical}, zeros,
              patches + t * TileStride(inputs), cotangents + t * TileStride(outputs));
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
  const Tiling tiling(g);
  const int64_t inputs = g.in.channels;
  const int64_t outputs = g.out.channels;
  const auto add = [=, panels = cpu::SplitIntoPanels(0, outputs)](
                       Threads& threads, const float* x, const float* dy, const float* zeros,
                       float* windows, float* cotangents, const bool* has_outlier, float* taps) {
    int64_t count = 0;
    const auto add_round = [&] {
      threads.ParallelFor(kTaps, count * inputs * outputs / 16,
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
      const cpu::WinogradPatch patch = tiling.Patch(corner, x, zeros);
      for (int64_t i = 0; i < rows * columns; ++i, ++count) {
        const int64_t row = i / columns;
        const int64_t column = i % columns;
        std::copy_n(dy + g.out.Offset(corner.n, 0, corner.y + row, corner.x + column), outputs,
                    cotangents + count * TileStride(outputs));
        for (int64_t tap = 0; tap < kTaps; ++tap) {
          const int64_t pixel = (row + tap / 3) * kWinogradPatch + column + tap % 3;
          std::copy_n(patch[static_cast<size_t>(pixel)], inputs,
                      windows + count * TileStride(inputs) + tap * inputs);
        }
      }
    }
    if (count > 0) add_round();
  };
  emit.Host<float>(add, input, cotangent, scratch.zeros, scratch.patches, scratch.cotangents,
                   scratch.has_outlier, gradient);
}

}  // namespace

bool RepaysWinograd(const ConvGeometry& g) {
  constexpr int64_t kMinPixels = 32 * kWinogradTile * kWinogradTile;
  const auto suits = [](const Window& w) {
    return w.size == 3 && w.stride == 1 && w.dilation == 1;
  };
  return g.groups == 1 && suits(g.y) && suits(g.x) && g.out.pixels() >= kMinPixels &&
         std::min(g.out.height, g.out.width) >= kWinogradTile &&
         std::min(g.in.channels, g.out.channels) >= kWinogradMinChannels;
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
  const GradScratch scratch{
      emit.Table(std::vector<float>(static_cast<size_t>(std::max(g.in.channels, g.out.channels)))),
      emit.Scratch(DType::kFloat32, {kRoundTiles, TileStride(g.in.channels)}),
      emit.Scratch(DType::kFloat32, {kRoundTiles, TileStride(g.out.channels)}),
      emit.Scratch(DType::kBool, {Tiling(g).count()}).As<bool>()};
  const Operand sums = EmitPositionSums(emit, g, input, cotangent, scratch);
  Operand taps = emit.Scratch(DType::kFloat32, {kTaps, pairs});
  emit.Host<float>(combine, sums, taps);
  EmitOutlierTiles(emit, g, input, cotangent, scratch, taps);
  return taps;
}

constinit const ConvAlgorithm kWinogradConv{WinogradSize, PackWinograd, EmitWinograd};

}  // namespace skiff::ops
