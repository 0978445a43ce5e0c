// Convolution as a matrix product with no im2col copy. A row of the left matrix is one window of
// the input, found by a pointer to its corner and a list of offsets that all windows share. For
// that the input is padded first, if it needs padding.

#include <algorithm>

#include "operators/common/gemm_driver.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/padding.h"
#include "operators/cpu/copy.h"

namespace skiff::ops {
namespace {

PanelLayout GemmLayout(const FilterShape& shape) {
  return {shape.taps * shape.group_inputs, shape.outputs / shape.groups};
}

int64_t GemmSize(const FilterShape& shape) { return shape.groups * GemmLayout(shape).size(); }

void PackGemm(const FilterShape& shape, const float* filter, float* packed) {
  const PanelLayout layout = GemmLayout(shape);
  const int64_t depth = shape.Offset(1, 0, 0);
  for (int64_t group = 0; group < shape.groups; ++group) {
    for (const cpu::Panel& panel : layout.panels()) {
      if (shape.taps == 1) {
        layout.Pack(panel, filter, /*transposed=*/true, packed);
        continue;
      }
      float* rows = packed + panel.offset;
      if (panel.columns < panel.width()) std::fill_n(rows, depth * panel.width(), 0.0f);
      for (int64_t input = 0; input < shape.group_inputs; ++input) {
        cpu::Transpose(filter + shape.Offset(panel.first, input, 0), depth,
                       rows + input * panel.width(), shape.group_inputs * panel.width(), shape.taps,
                       panel.columns);
      }
    }
    filter += shape.outputs / shape.groups * depth;
    packed += layout.size();
  }
}

// A window as runs of consecutive floats.
struct Runs {
  std::vector<int64_t> starts;
  int64_t length;
};

Runs RunsOf(const ConvGeometry& g, const Image& padded) {
  // Neighbouring taps join into one run, which matters most for a first layer's three channels.
  const int64_t joined = g.groups == 1 && g.x.dilation == 1 ? g.x.size : 1;
  Runs runs{{}, joined * g.group_inputs()};
  for (int64_t ky = 0; ky < g.y.size; ++ky) {
    for (int64_t kx = 0; kx < g.x.size; kx += joined) {
      runs.starts.push_back(padded.Offset(0, 0, ky * g.y.dilation, kx * g.x.dilation));
    }
  }
  return runs;
}

// The corners of the windows of a block's output pixels.
RowTable WindowsOf(const ConvGeometry& g, const Image& padded, const float* input,
                   const Block& block) {
  RowTable table;
  for (int64_t pixel = block.first_row, end = pixel + block.rows; pixel < end;) {
    const int64_t row = pixel / g.out.width;
    const int64_t column = pixel % g.out.width;
    const int64_t count = std::min(end - pixel, g.out.width - column);
    const float* first =
        input +
        padded.Offset(row / g.out.height, 0, row % g.out.height * g.y.stride, column * g.x.stride);
    for (int64_t i = 0; i < count; ++i) table.Add(first + i * g.x.stride * padded.channels);
    pixel += count;
  }
  return table;
}

void EmitGemm(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const Image padded = PaddedImage(g);
  const Operand source = EmitPadded(emit, g, padded, operands.input);
  const PanelLayout layout(g.taps() * g.group_inputs(), g.group_outputs());
  const auto convolve = [=, runs = RunsOf(g, padded), activation = operands.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, float* output) {
    ForEachBlock(threads, layout, g.groups, g.out.pixels(), [&](const Block& block) {
      const int64_t group = block.product;
      const int64_t channel = group * g.group_outputs();
      const int64_t first = block.first_row * g.out.channels + channel;
      const RowTable windows = WindowsOf(g, padded, input + group * g.group_inputs(), block);
      cpu::Multiply({.rows = windows.rows(), .run = runs.length, .run_starts = runs.starts},
                    {.data = filter + group * layout.size(), .panels = block.panels},
                    {.data = output + first,
                     .stride = g.out.channels,
                     .bias = OffsetIfAny(bias, channel),
                     .residual = OffsetIfAny(residual, first),
                     .activation = activation});
    });
  };
  emit.Host<float>(convolve, source, operands.filter, operands.bias, operands.residual,
                   operands.output);
}

}  // namespace

constinit const ConvMethod kGemmConv{GemmSize, PackGemm, EmitGemm};

}  // namespace skiff::ops
