// Convolution by Winograd's F(4 × 4, 3 × 3). A tile of 4 × 4 outputs is
//
//   Aᵀ [ Σ over input channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//
// for the filter g and the 6 × 6 input patch d. Over many tiles, each of the 36 positions in the
// brackets is one matrix product. cpu/winograd.cc has A, B and G. A larger filter is cut into parts
// of 3 × 3, each with a patch of its own, and the sum in the brackets runs over those too. A tile
// with an outlier goes by the plain sums instead (winograd_guard.h).

#include "operators/conv/winograd_conv.h"

#include <algorithm>
#include <array>

#include "operators/common/strided_copy.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/winograd_guard.h"
#include "operators/conv/winograd_tiling.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/cpu/gemm/i16.h"

namespace skiff::ops {
namespace {

// With fewer channels either way, the transforms take longer than they save.
constexpr int64_t kMinChannels = 16;
constexpr int64_t kMaxFilterSide = 11;

// The first tap of each part of a filter.
std::vector<Tap> PartsOfFilter(int64_t height, int64_t width) {
  std::vector<Tap> parts;
  for (int64_t y = 0; y < height; y += 3) {
    for (int64_t x = 0; x < width; x += 3) parts.push_back({y, x});
  }
  return parts;
}

// The 36 matrices of G g Gᵀ for each part are followed by the filter as `kGemmConv` packs it.
std::vector<PackedMatrices> WinogradMatrices(const FilterShape& shape) {
  const int64_t parts = std::ssize(PartsOfFilter(shape.height, shape.width));
  return {{parts * kWinogradPositions, shape.group_inputs, shape.outputs},
          kGemmConv.matrices(shape).front()};
}

// Training packs the filter in every step, so this works on a panel's row of outputs at a time.
void PackWinograd(const FilterShape& shape, const float* filter, float* packed) {
  const PanelLayout layout(shape.group_inputs, shape.outputs);
  const std::vector<Tap> parts = PartsOfFilter(shape.height, shape.width);
  float* plain = packed + std::ssize(parts) * kWinogradPositions * layout.size();
  kGemmConv.pack(shape, filter, plain);
  std::array<std::array<float, kWinogradTaps>, kWinogradPositions> weights{};
  for (size_t p = 0; p < weights.size(); ++p) {
    for (size_t tap = 0; tap < kWinogradTaps; ++tap) weights[p][tap] = WinogradTapWeight(p, tap);
  }
  for (const Tap& first : parts) {
    for (const cpu::Panel& panel : layout.panels()) {
      const int64_t tap_stride = shape.group_inputs * panel.width();
      const float* corner =
          plain + shape.taps * panel.offset + (first.y * shape.width + first.x) * tap_stride;
      // The taps of the part that lie beyond the filter stay zero.
      std::array<float, kWinogradTaps * cpu::kWidestPanel> taps{};
      for (int64_t row = 0; row < tap_stride; row += panel.width()) {
        for (int64_t y = 0; y < std::min<int64_t>(3, shape.height - first.y); ++y) {
          cpu::CopyRows(corner + y * shape.width * tap_stride + row, tap_stride,
                        taps.data() + 3 * y * cpu::kWidestPanel, cpu::kWidestPanel,
                        std::min<int64_t>(3, shape.width - first.x), panel.width());
        }
        for (int64_t p = 0; p < kWinogradPositions; ++p) {
          cpu::WeightedSum(taps.data(), cpu::kWidestPanel, weights[static_cast<size_t>(p)],
                           packed + p * layout.size() + panel.offset + row, panel.width());
        }
      }
    }
    packed += kWinogradPositions * layout.size();
  }
}

// The forward pass, on blocks of tiles.
class WinogradConvolver {
 public:
  struct Data {
    const float *input, *filter, *zeros, *typical_energies;
    cpu::Destination out;  // whose stride is between the rows of a tile
  };

  WinogradConvolver(const ConvGeometry& geometry, PanelType type)
      : g_(geometry),
        tiling_(g_),
        parts_(PartsOfFilter(g_.y.size, g_.x.size)),
        layout_(g_.in.channels, g_.out.channels, type),
        plain_layout_(g_.taps() * g_.in.channels, g_.out.channels, type),
        max_energy_ratio_(type == PanelType::kInt16 ? kMaxInt16EnergyRatio : kMaxEnergyRatio),
        is_far_(g_.y.dilation == 1 && g_.x.dilation == 1 &&
                g_.out.pixels() * (g_.in.channels + g_.out.channels) > 4 * cpu::kNearFloats),
        rounds_early_(type == PanelType::kInt16 && cpu::Int16Pieces(g_.in.channels).count == 1),
        row_size_(rounds_early_ ? cpu::RoundedRows::SizeOfRow(g_.in.channels) : g_.in.channels),
        in_stride_(WinogradTileStride(row_size_)),
        out_stride_(WinogradTileStride(g_.out.channels)),
        block_tiles_(TilesPerBlock()) {}

  // Not if most of each tile would lie off the image, as with a large dilation.
  bool SavesWork() const {
    return 3 * tiling_.count() * matrices() <= 2 * g_.out.pixels() * g_.taps();
  }
  // Where the plain filter starts in the packed one.
  int64_t transformed_size() const { return matrices() * layout_.size(); }

  int64_t blocks() const { return DivideUp(tiling_.count(), block_tiles_); }
  int64_t block_cost() const { return block_tiles_ * transformed_size() / 16; }
  int64_t scratch_size() const { return patches_size() + block_tiles_ * out_stride_; }

  void RunBlock(Threads& threads, int64_t block, const Data& data, float* scratch) const {
    const int64_t first = block * block_tiles_;
    const int64_t tiles = std::min(block_tiles_, tiling_.count() - first);
    float* patches = scratch;
    float* products = scratch + patches_size();
    const auto share = [&](int64_t count, int64_t cost, const auto& function) {
      threads.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int /*worker*/) {
        [[maybe_unused]] const cpu::DenormalsAsZero flush;
        for (int64_t i = begin; i < end; ++i) function(i);
      });
    };
    std::array<bool, kMaxBlockTiles> has_outlier{};
    std::array<float, kWinogradPositions * kMaxBlockTiles> scales;  // if it rounds early
    for (const float* filter = data.filter; const Tap& part : parts_) {
      share(tiles, in_stride_, [&](int64_t t) {
        has_outlier[static_cast<size_t>(t)] |=
            TransformPatch(first + t, part, data, patches + t * in_stride_, scales.data() + t);
      });
      const auto multiply = [&](int64_t begin, int64_t end, int /*worker*/) {
        [[maybe_unused]] const cpu::DenormalsAsZero flush;
        cpu::Prefetcher upcoming;
        const bool prefetches =
            is_far_ && end - begin == kWinogradPositions && filter == data.filter;
        if (prefetches) Prefetch({first, first + tiles}, data, upcoming);
        for (int64_t position = begin; position < end; ++position) {
          const RowTable table(patches + position * row_size_, in_stride_, tiles);
          const cpu::RightMatrix right{.data = filter + position * layout_.size(),
                                       .panels = layout_.panels(),
                                       .upcoming = prefetches ? &upcoming : nullptr};
          float* sums = products + position * g_.out.channels;
          const cpu::Destination out{sums, out_stride_, nullptr,
                                     filter == data.filter ? nullptr : sums};
          if (rounds_early_) {
            cpu::MultiplyRounded({table.rows(), DivideUp(g_.in.channels, 2)},
                                 scales.data() + position * kMaxBlockTiles, right, out);
          } else {
            layout_.Multiply({table.rows(), g_.in.channels}, right, out);
          }
        }
      };
      threads.ParallelFor(kWinogradPositions, tiles * layout_.size() / 16, multiply);
      filter += kWinogradPositions * layout_.size();
    }
    share(tiles, out_stride_, [&](int64_t t) {
      if (has_outlier[static_cast<size_t>(t)]) return;
      const Image::Position corner = tiling_.Corner(first + t);
      const auto [rows, columns] = tiling_.Extents(corner);
      cpu::WinogradOutput(products + t * out_stride_, g_.out.channels,
                          {rows, columns, g_.x.dilation * g_.out.channels},
                          data.out.From(g_.out.Offset(corner.n, 0, corner.y, corner.x)));
    });
    for (int64_t t = 0; t < tiles; ++t) {
      if (has_outlier[static_cast<size_t>(t)]) SumWindows(first + t, data, patches, products);
    }
  }

 private:
  static constexpr int64_t kMinBlockTiles = 12;
  static constexpr int64_t kUsualBlockTiles = 24;
  static constexpr int64_t kMaxBlockTiles = 36;

  int64_t matrices() const { return std::ssize(parts_) * kWinogradPositions; }

  // `SumWindows` borrows this memory.
  int64_t patches_size() const {
    const int64_t pixels = (g_.y.size + kWinogradTile - 1) * (g_.x.size + kWinogradTile - 1);
    return std::max(block_tiles_ * in_stride_,
                    DivideUp(pixels * g_.in.channels, cpu::kLineFloats) * cpu::kLineFloats);
  }

  // If the filter fits the L2 cache, a block has few tiles, so that the filter stays there. A
  // larger filter is read again for each block, so a block then has more tiles to pay for that.
  int64_t TilesPerBlock() const {
    constexpr int64_t kCachedFloats = 96 << 10;
    const int64_t rows = layout_.panels().front().tile_rows;
    if (transformed_size() <= kCachedFloats) return DivideUp(kMinBlockTiles, rows) * rows;
    return std::max(kMinBlockTiles,
                    tiling_.count() <= kMaxBlockTiles ? tiling_.count() : kUsualBlockTiles);
  }

  // The outputs of these tiles, and the inputs of as many after them.
  void Prefetch(Interval tiles, const Data& data, cpu::Prefetcher& upcoming) const {
    tiling_.ForEachLine(tiles, [&](const Image::Position& corner, int64_t pixels) {
      for (int64_t y = corner.y; y < corner.y + kWinogradTile; ++y) {
        for (const float* image : std::array<const float*, 2>{data.out.residual, data.out.data})
          upcoming.Add(image, g_.out.Offset(corner.n, 0, y, corner.x), pixels * g_.out.channels);
      }
    });
    const Interval next = Interval{tiles.end, tiles.end + tiles.size()}.Clip(tiling_.count());
    tiling_.ForEachLine(next, [&](const Image::Position& corner, int64_t pixels) {
      for (int64_t y = 0; y < kWinogradPatch; ++y) {
        upcoming.Add(data.input, g_.in.Offset(corner.n, 0, g_.y.Source(corner.y, y), corner.x),
                     (pixels + 1) * g_.in.channels);
      }
    });
    upcoming.SpreadOver(tiles.size() * kWinogradPositions * layout_.size());
  }

  // Returns whether the patch has an outlier.
  bool TransformPatch(int64_t tile, Tap part, const Data& data, float* transformed,
                      float* scales) const {
    const Image::Position corner = tiling_.Corner(tile);
    const auto [rows, columns] = tiling_.Extents(corner);
    const cpu::WinogradPatch patch = tiling_.Patch(corner, part, data.input, data.zeros);
    const int64_t channels = g_.in.channels;
    alignas(64) std::array<float, kWinogradPositions * cpu::Int16Pieces::kMaxDepth> unrounded;
    const float energy =
        cpu::WinogradInput(patch, channels, rounds_early_ ? unrounded.data() : transformed);
    if (rounds_early_) {
      const RowTable positions(unrounded.data(), channels, kWinogradPositions);
      cpu::RoundRows({positions.rows(), channels},
                     {transformed, row_size_, scales, kMaxBlockTiles});
    }
    return HasOutlier(patch, g_.in.channels,
                      {energy, data.typical_energies[corner.n], rows, columns, max_energy_ratio_});
  }

  // Computes a tile without the transforms. `patch` and `sums` are scratch memory.
  void SumWindows(int64_t tile, const Data& data, float* patch, float* sums) const {
    constexpr int64_t kMaxSide = kMaxFilterSide + kWinogradTile - 1;
    const Image::Position corner = tiling_.Corner(tile);
    const auto [rows, columns] = tiling_.Extents(corner);
    const int64_t channels = g_.in.channels;
    const int64_t row_size = (g_.x.size + columns - 1) * channels;
    std::array<int64_t, kMaxSide> row_starts{};
    for (int64_t y = 0; y < g_.y.size + rows - 1; ++y) {
      row_starts[static_cast<size_t>(y)] = y * row_size;
      for (int64_t x = 0; x < g_.x.size + columns - 1; ++x) {
        std::copy_n(tiling_.Pixel(corner, {y, x}, data.input, data.zeros), channels,
                    patch + y * row_size + x * channels);
      }
    }
    RowTable windows;
    for (int64_t i = 0; i < rows * columns; ++i)
      windows.Add(patch + i / columns * row_size + i % columns * channels);
    plain_layout_.Multiply(
        {windows.rows(), g_.x.size * channels,
         std::span(row_starts).first(static_cast<size_t>(g_.y.size))},
        {.data = data.filter + transformed_size(), .panels = plain_layout_.panels()},
        {.data = sums, .stride = g_.out.channels, .bias = data.out.bias});

    for (int64_t i = 0; i < rows * columns; ++i, sums += g_.out.channels) {
      const cpu::Destination pixel =
          data.out.From(g_.out.Offset(corner.n, 0, corner.y + i / columns * g_.y.dilation,
                                      corner.x + i % columns * g_.x.dilation));
      if (pixel.residual != nullptr)
        cpu::Combine(BinaryOp::kAdd, {sums}, {pixel.residual}, sums, 1, g_.out.channels);
      cpu::Activate(pixel.activation, sums, pixel.data, g_.out.channels);
    }
  }

  ConvGeometry g_;
  WinogradTiling tiling_;
  std::vector<Tap> parts_;
  PanelLayout layout_, plain_layout_;
  float max_energy_ratio_;
  bool is_far_;
  // Whether a patch is rounded to int16 as soon as it is transformed, while it is in the L1 cache.
  bool rounds_early_;
  int64_t row_size_;  // of one position of a transformed patch
  int64_t in_stride_, out_stride_, block_tiles_;
};

void EmitWinograd(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const WinogradConvolver convolver(g, operands.filter_type);
  if (!convolver.SavesWork()) {
    ConvOperands plain = operands;
    plain.filter = Advance(operands.filter, convolver.transformed_size());
    kGemmConv.emit(emit, g, plain);
    return;
  }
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
        {output, g.out.Offset(0, 0, g.y.dilation, 0), bias, residual, activation}};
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

}  // namespace

bool SuitsWinograd(const Conv& attrs, const Dims& filter) {
  // Layers with more pairs of channels than this see small images. Reading a transformed filter,
  // at four times the size or more, then takes longer than the multiplications that it saves.
  constexpr int64_t kMaxChannelPairs = int64_t{384} * 384;
  if (attrs.groups != 1 || attrs.strides != Dims{1, 1} ||
      std::min(filter[0], filter[1]) < kMinChannels || filter[0] * filter[1] > kMaxChannelPairs ||
      std::max(filter[2], filter[3]) > kMaxFilterSide)
    return false;
  // The guard would take a pixel next to a narrower window for one inside it.
  if (std::min(filter[2], filter[3]) < 3) return false;
  // It must at least halve the multiplications.
  const int64_t parts = std::ssize(PartsOfFilter(filter[2], filter[3]));
  return 2 * parts * kWinogradPositions <= kWinogradTile * kWinogradTile * filter[2] * filter[3];
}

bool RepaysWinograd(const ConvGeometry& g) {
  constexpr int64_t kMinPixels = 32 * kWinogradTile * kWinogradTile;
  const auto suits = [](const Window& w) {
    return w.size == 3 && w.stride == 1 && w.dilation == 1;
  };
  return g.groups == 1 && suits(g.y) && suits(g.x) && g.out.pixels() >= kMinPixels &&
         std::min(g.out.height, g.out.width) >= kWinogradTile &&
         std::min(g.in.channels, g.out.channels) >= kMinChannels;
}

constinit const ConvAlgorithm kWinogradConv{WinogradMatrices, PackWinograd, EmitWinograd};

}  // namespace skiff::ops
