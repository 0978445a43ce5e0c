// Convolution as the product of the input's windows and the filter.

#include "operators/conv/gemm_conv.h"

#include <algorithm>

#include "operators/conv/fast_conv.h"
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
                            Threads& threads, const float* source, const float* filter,
                            const float* bias, const float* residual, float* edges, float* output) {
    convolver.Convolve(threads,
                       {source, filter, edges, {output, out.channels, bias, residual, activation}},
                       {0, out.pixels()});
  };
  emit.Host<float>(convolve, convolver.windows().EmitSource(emit, operands.input), operands.filter,
                   operands.epilogue.bias, operands.epilogue.residual, convolver.EmitEdges(emit),
                   operands.output);
}

}  // namespace

GemmConvolver::GemmConvolver(const ConvGeometry& geometry, PanelType type)
    : g_(geometry),
      windows_(g_),
      layout_(g_.taps() * g_.group_inputs(), g_.group_outputs(), type) {}

void GemmConvolver::Convolve(Threads& threads, const Data& data, Interval pixels) const {
  const cpu::Destination& out = data.out;
  const bool is_far =
      g_.in.Offset(g_.in.batch, 0, 0, 0) + g_.out.pixels() * g_.out.channels > cpu::kNearFloats;
  // Narrow groups share cache lines, so a block of pixels goes through many of them at a time.
  const int64_t together = std::clamp<int64_t>(kGroupedFloats / layout_.size(), 1, g_.groups);
  const int64_t products = DivideUp(g_.groups, together);
  ForEachBlock(threads, layout_, products, pixels.size(), [&](const Block& block) {
    const Interval groups =
        Interval{block.product * together, (block.product + 1) * together}.Clip(g_.groups);
    const int64_t first = pixels.begin + block.first_row;
    RowTable corners = windows_.Find(data.source, {first, first + block.rows},
                                     data.edges + block.worker * windows_.edges_size());
    cpu::Prefetcher upcoming;
    const bool prefetches = is_far && products == 1;
    if (prefetches) PrefetchAfter(block, data, pixels, upcoming);
    for (int64_t group = groups.begin; group < groups.end; ++group) {
      if (group > 0) corners.Advance((group == groups.begin ? group : 1) * g_.group_inputs());
      const int64_t channel = group * g_.group_outputs();
      cpu::Destination part = out.From(block.first_row * out.stride + channel);
      part.bias = OffsetIfAny(out.bias, channel);
      layout_.Multiply(windows_.AsMatrix(corners),
                       {.data = data.filter + group * layout_.size(),
                        .panels = block.panels,
                        .upcoming = prefetches ? &upcoming : nullptr},
                       part);
    }
  });
}

void GemmConvolver::PrefetchAfter(const Block& block, const Data& data, Interval pixels,
                                  cpu::Prefetcher& upcoming) const {
  const int64_t next = block.first_row + block.rows;
  windows_.Prefetch(data.source, {pixels.begin + next, pixels.begin + next + block.rows}, upcoming);
  if (data.written_next.empty()) {
    for (const float* rows : std::array<const float*, 2>{data.out.residual, data.out.data})
      upcoming.Add(rows, next * data.out.stride, block.rows * data.out.stride);
  } else {
    const int64_t share = DivideUp(std::ssize(data.written_next), pixels.size());
    upcoming.Add(data.written_next.data(), block.first_row * share, block.rows * share);
  }
  upcoming.SpreadOver(block.rows * g_.groups * layout_.size());
}

constinit const ConvAlgorithm kGemmConv{GemmMatrices, PackGemm, EmitGemm};

}  // namespace skiff::ops
