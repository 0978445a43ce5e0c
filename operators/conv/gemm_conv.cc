// Convolution as a matrix product with no im2col copy. A row of the left matrix is one window of
// the input, found by a pointer to its corner and a list of offsets that all windows share. For
// that the input is padded first, if it needs padding.

#include "operators/conv/gemm_conv.h"

#include <algorithm>

#include "operators/conv/fast_conv.h"
#include "operators/conv/padding.h"
#include "operators/cpu/copy.h"

namespace skiff::ops {
namespace {

// The filters of the groups that go together stay in the L1 cache.
constexpr int64_t kGroupedFloats = 6 << 10;

std::vector<PackedMatrices> GemmMatrices(const FilterShape& shape) {
  return {{shape.groups, shape.taps * shape.group_inputs, shape.outputs / shape.groups}};
}

void PackGemm(const FilterShape& shape, const float* filter, float* packed) {
  const int64_t depth = shape.Offset(1, 0, 0);
  const PanelLayout layout(depth, shape.outputs / shape.groups);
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

void EmitGemm(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const GemmConvolver convolver(g, operands.filter_type);
  const auto convolve = [convolver, out = g.out, activation = operands.epilogue.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, float* output) {
    convolver.Convolve(threads, input, filter, {0, out.pixels()},
                       {output, out.channels, bias, residual, activation});
  };
  emit.Host<float>(convolve, EmitPadded(emit, g, convolver.padded(), operands.input),
                   operands.filter, operands.epilogue.bias, operands.epilogue.residual,
                   operands.output);
}

}  // namespace

GemmConvolver::GemmConvolver(const ConvGeometry& geometry, PanelType type)
    : g_(geometry),
      padded_(PaddedImage(g_)),
      layout_(g_.taps() * g_.group_inputs(), g_.group_outputs(), type) {
  // Neighbouring taps join into one run, which matters most for a first layer's three channels.
  const int64_t joined = g_.groups == 1 && g_.x.dilation == 1 ? g_.x.size : 1;
  run_ = joined * g_.group_inputs();
  for (int64_t ky = 0; ky < g_.y.size; ++ky) {
    for (int64_t kx = 0; kx < g_.x.size; kx += joined) {
      run_starts_.push_back(padded_.Offset(0, 0, ky * g_.y.dilation, kx * g_.x.dilation));
    }
  }
}

RowTable GemmConvolver::Windows(const float* input, int64_t pixel, int64_t count) const {
  RowTable table;
  for (const int64_t end = pixel + count; pixel < end;) {
    const int64_t row = pixel / g_.out.width;
    const int64_t column = pixel % g_.out.width;
    const int64_t in_row = std::min(end - pixel, g_.out.width - column);
    const float* first =
        input + padded_.Offset(row / g_.out.height, 0, row % g_.out.height * g_.y.stride,
                               column * g_.x.stride);
    const int64_t step = g_.x.stride * padded_.channels;
    for (int64_t i = 0; i < in_row; ++i) table.Add(first + i * step);
    pixel += in_row;
  }
  return table;
}

void GemmConvolver::Convolve(Threads& threads, const float* input, const float* filter,
                             Interval pixels, const cpu::Destination& out) const {
  // Narrow groups share cache lines, so a block of pixels goes through many of them at a time.
  const int64_t together = std::clamp<int64_t>(kGroupedFloats / layout_.size(), 1, g_.groups);
  const int64_t products = DivideUp(g_.groups, together);
  ForEachBlock(threads, layout_, products, pixels.size(), [&](const Block& block) {
    const Interval groups =
        Interval{block.product * together, (block.product + 1) * together}.Clip(g_.groups);
    RowTable windows = Windows(input + groups.begin * g_.group_inputs(),
                               pixels.begin + block.first_row, block.rows);
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      if (group > groups.begin) windows.Advance(g_.group_inputs());
      const int64_t channel = group * g_.group_outputs();
      cpu::Destination part = out.From(block.first_row * out.stride + channel);
      part.bias = OffsetIfAny(out.bias, channel);
      layout_.Multiply({.rows = windows.rows(), .run = run_, .run_starts = run_starts_},
                       {.data = filter + group * layout_.size(), .panels = block.panels}, part);
    }
  });
}

constinit const ConvAlgorithm kGemmConv{GemmMatrices, PackGemm, EmitGemm};

}  // namespace skiff::ops
