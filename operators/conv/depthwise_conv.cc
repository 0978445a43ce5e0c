// Convolution with one filter per channel. The filter is packed as [taps, channels].

#include "operators/conv/depthwise_conv.h"

#include "operators/conv/fast_conv.h"
#include "operators/cpu/depthwise.h"
#include "operators/cpu/gemm/driver.h"

namespace skiff::ops {
namespace {

// The kernel goes down its rows strip by strip, so they should fit the L2 cache.
constexpr int64_t kGroupFloats = 32 << 10;

void PackDepthwise(const FilterShape& shape, const float* filter, float* packed) {
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    for (int64_t c = 0; c < shape.outputs; ++c) *packed++ = filter[shape.Offset(c, 0, tap)];
  }
}

void EmitDepthwise(Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
  const auto convolve = [g, activation = operands.epilogue.activation](
                            Threads& threads, const float* input, const float* filter,
                            const float* bias, const float* residual, float* output) {
    ConvolveDepthwise(threads, g, input, filter,
                      {output, g.out.channels, bias, residual, activation});
  };
  emit.Host<float>(convolve, operands.input, operands.filter, operands.epilogue.bias,
                   operands.epilogue.residual, operands.output);
}

}  // namespace

void ConvolveDepthwise(Threads& threads, const ConvGeometry& g, const float* input,
                       const float* filter, const cpu::Destination& out) {
  const int64_t row_size = g.out.width * g.out.channels;
  const int64_t most_rows = DivideUp(kGroupFloats, row_size);
  const int64_t cost = row_size * g.taps() / 8;
  threads.ParallelFor(g.out.batch * g.out.height, cost, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin, count = 0; row < end; row += count) {
      const int64_t y = row % g.out.height;
      count = std::min({most_rows, end - row, g.out.height - y});
      cpu::DepthwiseRows({.image = input + g.in.Offset(row / g.out.height, 0, 0, 0),
                          .in = g.in,
                          .y = g.y,
                          .x = g.x,
                          .filter = filter,
                          .rows = {y, y + count},
                          .width = g.out.width},
                         out.From(row * row_size));
    }
  });
}

constinit const ConvAlgorithm kDepthwiseConv{nullptr, PackDepthwise, EmitDepthwise};

}  // namespace skiff::ops
