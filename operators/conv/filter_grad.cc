// The gradient of a filter:
//
//   dFilter[tap, input, output] = Σ over pixels of window[pixel, tap, input] × dOutput[pixel,
//   output]
//
// It is a matrix product with few rows and columns, and a depth of all the pixels in the batch. The
// pixels are cut into slabs, whose sums threads can share and which are added at the end. The cut
// depends on the shapes alone, and so does the result.

#include <algorithm>

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/conv/conv_grad.h"
#include "operators/conv/padding.h"
#include "operators/conv/winograd_conv.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/cpu/reduce.h"

namespace skiff::ops {
namespace {

// Pixels per pass over the sums. A panel of the cotangent this deep takes half of the L1 cache.
constexpr int64_t kChunkFloats = 4096;
constexpr int64_t kMaxChunkPixels = 256;
// Rows per task: enough to pay for packing a panel, with sums that stay in the L2 cache.
constexpr int64_t kTaskRows = 12 * kBlockRows;
// Slabs are added until there are this many tasks.
constexpr int64_t kMinTasks = 16;

// The sums of each slab, as [slabs, groups, taps, inputs per group, outputs per group].
struct Slabs {
  int64_t count;
  Operand sums;
};

class GemmTasks {
 public:
  GemmTasks(const ConvGeometry& g, const Image& padded)
      : g_(g),
        padded_(padded),
        rows_(g.taps() * g.group_inputs()),
        panels_(cpu::SplitIntoPanels(0, g.group_outputs())),
        row_parts_(DivideUp(rows_, kTaskRows)),
        slabs_(std::min(DivideUp(kMinTasks, g.groups * row_parts_ * std::ssize(panels_)),
                        DivideUp(g.out.pixels(), kMaxChunkPixels))) {
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t tap = row / g.group_inputs();
      offsets_.push_back(padded.Offset(0, row % g.group_inputs(), tap / g.x.size * g.y.dilation,
                                       tap % g.x.size * g.x.dilation));
    }
  }

  int64_t slabs() const { return slabs_; }
  int64_t count() const { return slabs_ * g_.groups * row_parts_ * std::ssize(panels_); }
  int64_t cost() const { return g_.out.pixels() * rows_ * g_.out.channels / count() / 16 + 1; }

  void Run(int64_t task, const float* input, const float* cotangent, float* sums) const {
    const cpu::Panel& columns = panels_[static_cast<size_t>(task % std::ssize(panels_))];
    task /= std::ssize(panels_);
    const Interval rows = Share(rows_, row_parts_, task % row_parts_, kBlockRows);
    task /= row_parts_;
    const int64_t group = task % g_.groups;
    const Interval pixels = Share(g_.out.pixels(), slabs_, task / g_.groups, 1);
    input += group * g_.group_inputs();
    cotangent += group * g_.group_outputs() + columns.first;
    sums += task * rows_ * g_.group_outputs();

    alignas(64) std::array<float, kChunkFloats> packed{};
    std::array<int64_t, kMaxChunkPixels> corners{};
    const int64_t step = std::min(kMaxChunkPixels, kChunkFloats / columns.width());
    for (int64_t first = pixels.begin; first < pixels.end; first += step) {
      const int64_t depth = std::min(step, pixels.end - first);
      FindCorners(first, {corners.data(), static_cast<size_t>(depth)});
      cpu::CopyRows(cotangent + first * g_.out.channels, g_.out.channels, packed.data(),
                    columns.width(), depth, columns.columns);
      for (int64_t row = rows.begin; row < rows.end; row += kBlockRows) {
        RowTable table;
        for (int64_t i = row; i < std::min(row + kBlockRows, rows.end); ++i) {
          table.Add(input + offsets_[static_cast<size_t>(i)]);
        }
        float* out = sums + row * g_.group_outputs();
        cpu::Multiply({.rows = table.rows(),
                       .run = 1,
                       .run_starts = {corners.data(), static_cast<size_t>(depth)}},
                      {.data = packed.data(), .panels = {&columns, 1}, .is_cached = true},
                      {.data = out,
                       .stride = g_.group_outputs(),
                       .residual = first == pixels.begin ? nullptr : out});
      }
    }
  }

 private:
  // One of `parts` even shares of [0, length), in whole units.
  static Interval Share(int64_t length, int64_t parts, int64_t index, int64_t unit) {
    const int64_t units = DivideUp(length, unit);
    return Interval{units * index / parts * unit, units * (index + 1) / parts * unit}.Clip(length);
  }

  // Finds the starts of the windows of the pixels from `first` on.
  void FindCorners(int64_t first, std::span<int64_t> corners) const {
    Image::Position at = g_.out.Locate(first * g_.out.channels);
    for (int64_t& corner : corners) {
      corner = padded_.Offset(at.n, 0, at.y * g_.y.stride, at.x * g_.x.stride);
      g_.out.Advance(at);
    }
  }

  ConvGeometry g_;
  Image padded_;
  int64_t rows_;
  std::vector<cpu::Panel> panels_;  // each at offset 0
  int64_t row_parts_, slabs_;
  std::vector<int64_t> offsets_;  // of each row within a window
};

Slabs EmitGemmSlabs(Emitter& emit, const ConvGeometry& g, const Image& padded, const Operand& input,
                    const Operand& cotangent) {
  const GemmTasks tasks(g, padded);
  Operand sums =
      emit.Scratch(DType::kFloat32, {tasks.slabs(), g.taps(), g.group_inputs(), g.out.channels});
  const auto multiply = [tasks](Threads& threads, const float* x, const float* dy, float* out) {
    threads.ParallelFor(tasks.count(), tasks.cost(), [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) tasks.Run(task, x, dy, out);
    });
  };
  emit.Host<float>(multiply, input, cotangent, sums);
  return {tasks.slabs(), std::move(sums)};
}

// With one filter per channel, the sums are [slabs, taps, channels].
Slabs EmitDepthwiseSlabs(Emitter& emit, const ConvGeometry& g, const Image& padded,
                         const Operand& input, const Operand& cotangent) {
  const int64_t channels = g.out.channels;
  const int64_t rows = g.out.batch * g.out.height;
  const int64_t slabs = std::min(kMinTasks, rows);
  const int64_t size = g.taps() * channels;
  Operand sums = emit.Scratch(DType::kFloat32, {slabs, size});
  const auto multiply = [=](Threads& threads, const float* x, const float* dy, float* out) {
    const auto add_row = [&](int64_t row, float* sum) {
      for (int64_t tap = 0; tap < g.taps(); ++tap) {
        const int64_t y = row % g.out.height * g.y.stride + tap / g.x.size * g.y.dilation;
        const int64_t first =
            padded.Offset(row / g.out.height, 0, y, tap % g.x.size * g.x.dilation);
        cpu::AddProducts({x + first, g.x.stride * channels},
                         {dy + row * g.out.width * channels, channels}, g.out.width, channels,
                         sum + tap * channels);
      }
    };
    threads.ParallelFor(
        slabs, g.out.pixels() / slabs * size / 8 + 1, [&](int64_t begin, int64_t end, int) {
          std::fill(out + begin * size, out + end * size, 0.0f);
          for (int64_t slab = begin; slab < end; ++slab) {
            for (int64_t row = rows * slab / slabs; row < rows * (slab + 1) / slabs; ++row) {
              add_row(row, out + slab * size);
            }
          }
        });
  };
  emit.Host<float>(multiply, input, cotangent, sums);
  return {slabs, std::move(sums)};
}

}  // namespace

void EmitFastFilterGrad(Emitter& emit, const ConvGeometry& g, const Operand& input,
                        const Operand& cotangent, const Operand& gradient) {
  const bool depthwise = g.group_inputs() == 1 && g.group_outputs() == 1;
  const auto directly = [&] {
    const Image padded = PaddedImage(g);
    const Operand source = EmitPadded(emit, g, padded, input);
    return (depthwise ? EmitDepthwiseSlabs : EmitGemmSlabs)(emit, g, padded, source, cotangent);
  };
  const Slabs slabs =
      RepaysWinograd(g) ? Slabs{1, EmitWinogradFilterGrad(emit, g, input, cotangent)} : directly();
  Operand sum = slabs.sums;
  if (slabs.count > 1) {
    sum = emit.Scratch(DType::kFloat32, gradient.sizes());
    EmitFastSum(emit, {{slabs.count, sum.numel()}, {1, sum.numel()}}, slabs.sums, sum);
  }
  const Dims dims = depthwise ? Dims{1, g.taps(), 1, g.groups}
                              : Dims{g.groups, g.taps(), g.group_inputs(), g.group_outputs()};
  EmitFastCopy(emit, Permute(sum.address, dims, {0, 3, 2, 1}), gradient);
}

}  // namespace skiff::ops
