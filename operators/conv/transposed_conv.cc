// Transposed convolution. One matrix product gives each input pixel's whole window, as
// [taps, outputs]. What is left is to put the windows in place, adding where they overlap.

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/conv/fast_conv.h"
#include "operators/cpu/adjoint.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"

namespace skiff::ops {
namespace {

std::vector<PackedMatrices> TransposedMatrices(const FilterShape& shape) {
  return {{1, shape.outputs, shape.taps * shape.group_inputs}};
}

void PackTransposed(const FilterShape& shape, const float* filter, float* packed) {
  const PanelLayout layout(shape.outputs, shape.taps * shape.group_inputs);
  for (const cpu::Panel& panel : layout.panels()) {
    std::array<int64_t, cpu::kWidestPanel> sources{};
    for (int64_t i = 0; i < panel.columns; ++i) {
      const int64_t column = panel.first + i;
      sources[static_cast<size_t>(i)] =
          shape.Offset(0, column % shape.group_inputs, column / shape.group_inputs);
    }
    for (int64_t input = 0; input < shape.outputs; ++input, packed += panel.width()) {
      cpu::GatherRows(filter + shape.Offset(input, 0, 0),
                      std::span(sources).first(static_cast<size_t>(panel.columns)), packed, 1);
      std::fill(packed + panel.columns, packed + panel.width(), 0.0f);
    }
  }
}

// Whether the windows tile the output exactly, as in the usual 2 × 2 upsampling.
bool WindowsTile(const Window& window, int64_t input, int64_t output) {
  return window.size == window.stride && window.dilation == 1 && window.pad == 0 &&
         output == input * window.stride;
}

// Each block of windows is finished in cache, bias and activation included, then copied out.
void EmitTiled(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const int64_t window_size = g.taps() * g.out.channels;
  const int64_t window_row = g.x.size * g.out.channels;
  const PanelLayout layout(g.in.channels, window_size, operands.filter_type);
  Operand window_bias;
  if (operands.epilogue.bias) {
    window_bias = emit.Scratch(DType::kFloat32, {g.taps(), g.out.channels});
    EmitFastCopy(emit, Gather(operands.epilogue.bias.address, window_bias.sizes(), {0, 1}),
                 window_bias);
  }

  const auto convolve = [=, activation = operands.epilogue.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, float* scratch, float* output) {
    const int64_t cost = g.in.width * layout.size() / 16;
    threads.ParallelFor(
        g.in.batch * g.in.height, cost, [&](int64_t begin, int64_t end, int worker) {
          float* windows = scratch + worker * kBlockRows * window_size;
          for (int64_t row = begin; row < end; ++row) {
            for (int64_t column = 0; column < g.in.width; column += kBlockRows) {
              const int64_t count = std::min(kBlockRows, g.in.width - column);
              const RowTable table(input + (row * g.in.width + column) * g.in.channels,
                                   g.in.channels, count);
              const auto target = [&](int64_t ky) {
                return ((row * g.y.size + ky) * g.in.width + column) * window_row;
              };
              cpu::Prefetcher upcoming;
              for (int64_t ky = 0; ky < g.y.size; ++ky)
                upcoming.Add(output, target(ky) + count * window_row, count * window_row);
              upcoming.Add(table.rows()[0], 2 * kBlockRows * g.in.channels, count * g.in.channels);
              upcoming.SpreadOver(count * layout.size());
              layout.Multiply(
                  {.rows = table.rows(), .run = g.in.channels},
                  {.data = filter, .panels = layout.panels(), .upcoming = &upcoming},
                  {.data = windows, .stride = window_size, .bias = bias, .activation = activation});
              for (int64_t ky = 0; ky < g.y.size; ++ky) {
                cpu::CopyRows(windows + ky * window_row, window_size, output + target(ky),
                              window_row, count, window_row);
              }
            }
          }
        });
  };
  emit.Host<float>(convolve, operands.input, operands.filter, window_bias,
                   emit.Scratch(DType::kFloat32, {emit.workers(), kBlockRows, window_size}),
                   operands.output);
}

// Adds to one row of an output image what the windows of the input image put there.
void AddWindowsToRow(const ConvGeometry& g, const float* windows, int64_t y, float* row) {
  const int64_t channels = g.out.channels;
  const int64_t window_size = g.taps() * channels;
  for (int64_t ky = 0; ky < g.y.size; ++ky) {
    const int64_t down = y - g.y.Source(0, ky);
    if (down % g.y.stride != 0 || !g.in.Contains(down / g.y.stride, 0)) continue;
    for (int64_t kx = 0; kx < g.x.size; ++kx) {
      const auto reaching = [&](int64_t x) {
        return DivideUp(std::max<int64_t>(0, x - g.x.Source(0, kx)), g.x.stride);
      };
      const Interval inputs = Interval{reaching(0), reaching(g.out.width)}.Clip(g.in.width);
      if (inputs.size() == 0) continue;
      const float* window = windows + (down / g.y.stride * g.in.width + inputs.begin) * window_size;
      cpu::AddRows(window + (ky * g.x.size + kx) * channels, window_size,
                   row + g.x.Source(inputs.begin, kx) * channels, g.x.stride * channels,
                   inputs.size(), channels);
    }
  }
}

// All windows first; then each output row gathers from those that cover it.
void EmitOverlapping(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const int64_t channels = g.out.channels;
  const int64_t window_size = g.taps() * channels;
  const PanelLayout layout(g.in.channels, window_size, operands.filter_type);
  const Operand all_windows = emit.Scratch(DType::kFloat32, {g.in.pixels(), window_size});

  const auto multiply = [=](Threads& threads, const float* input, const float* filter,
                            float* windows) {
    ForEachBlock(threads, layout, 1, g.in.pixels(), [&](const Block& block) {
      const RowTable table(input + block.first_row * g.in.channels, g.in.channels, block.rows);
      layout.Multiply({.rows = table.rows(), .run = g.in.channels},
                      {.data = filter, .panels = block.panels},
                      {.data = windows + block.first_row * window_size, .stride = window_size});
    });
  };
  emit.Host<float>(multiply, operands.input, operands.filter, all_windows);

  const auto gather = [=, activation = operands.epilogue.activation](
                          Threads& threads, const float* windows, const float* bias,
                          float* output) {
    const int64_t row_size = g.out.width * channels;
    const int64_t cost = row_size * g.taps() / 8;
    threads.ParallelFor(g.out.batch * g.out.height, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        float* row = output + i * row_size;
        if (bias != nullptr) {
          cpu::CopyRows(bias, 0, row, channels, g.out.width, channels);
        } else {
          std::fill_n(row, row_size, 0.0f);
        }
        const int64_t image = i / g.out.height * g.in.height * g.in.width * window_size;
        AddWindowsToRow(g, windows + image, i % g.out.height, row);
        cpu::Activate(activation, row, row, row_size);
      }
    });
  };
  emit.Host<float>(gather, all_windows, operands.epilogue.bias, operands.output);
}

void EmitTransposed(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  if (WindowsTile(g.y, g.in.height, g.out.height) && WindowsTile(g.x, g.in.width, g.out.width)) {
    EmitTiled(emit, g, operands);
  } else {
    EmitOverlapping(emit, g, operands);
  }
}

}  // namespace

constinit const ConvAlgorithm kTransposedConv{TransposedMatrices, PackTransposed, EmitTransposed,
                                              /*adds_residual=*/false};

}  // namespace skiff::ops
