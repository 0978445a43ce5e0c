#include "operators/conv/padding.h"

#include <algorithm>

namespace skiff::ops {

Image PaddedImage(const ConvGeometry& g) {
  const auto extent = [](const Window& window, int64_t input, int64_t output) {
    return window.pad + std::max(input, window.Source(output - 1, window.size - 1) + 1);
  };
  return {g.in.batch, g.in.channels, extent(g.y, g.in.height, g.out.height),
          extent(g.x, g.in.width, g.out.width), Layout::kNHWC};
}

Operand EmitPadded(Emitter& emit, const ConvGeometry& g, const Image& padded,
                   const Operand& input) {
  if (padded.height == g.in.height && padded.width == g.in.width) return input;
  Operand result =
      emit.Scratch(DType::kFloat32, {padded.batch, padded.height, padded.width, padded.channels});
  const int64_t row_size = padded.width * padded.channels;
  const auto pad = [=](Threads& threads, const float* from, float* to) {
    threads.ParallelFor(padded.batch * padded.height, row_size / 2,
                        [&](int64_t begin, int64_t end, int) {
                          for (int64_t row = begin; row < end; ++row) {
                            float* next = to + row * row_size;
                            const int64_t y = row % padded.height - g.y.pad;
                            if (g.in.Contains(y, 0)) {
                              next = std::fill_n(next, g.x.pad * padded.channels, 0.0f);
                              next = std::copy_n(from + g.in.Offset(row / padded.height, 0, y, 0),
                                                 g.in.width * padded.channels, next);
                            }
                            std::fill(next, to + (row + 1) * row_size, 0.0f);
                          }
                        });
  };
  emit.Host<float>(pad, input, result);
  return result;
}

}  // namespace skiff::ops
