#include "operators/grid/fast_sampler.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "operators/common/arithmetic.h"
#include "operators/cpu/sample.h"

namespace skiff::ops {
namespace {

// Returns null if the reference kernel must handle the case.
std::optional<cpu::Sampling> TunedSampling(const GridSampler& attrs, const Emitter& emit) {
  // The kernels compute offsets in float, which is exact up to this value.
  constexpr int64_t kMaxPixels = int64_t{1} << std::numeric_limits<float>::digits;
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32 || x.rank() != 4 || attrs.mode != GridSampler::Mode::kBilinear ||
      attrs.outside == GridSampler::Outside::kReflection || x.numel(2, 4) > kMaxPixels ||
      std::min(x.size(2), x.size(3)) < 2) {
    return std::nullopt;
  }
  return cpu::Sampling{.channels = x.size(1),
                       .height = x.size(2),
                       .width = x.size(3),
                       .points = emit.In("Grid").numel(1, 3),
                       .align_corners = attrs.align_corners,
                       .clamp = attrs.outside == GridSampler::Outside::kBorder};
}

// Splits the `per_image` items of each image among the threads, and calls
// `function(image, first, count)`.
template <typename Function>
void ShareByImage(Threads& threads, int64_t batch, int64_t per_image, int64_t item_cost,
                  Function function) {
  threads.ParallelFor(batch * per_image, item_cost, [&](int64_t i, int64_t end, int) {
    while (i < end) {
      const int64_t image = i / per_image;
      const int64_t count = std::min(end, (image + 1) * per_image) - i;
      function(image, i % per_image, count);
      i += count;
    }
  });
}

}  // namespace

bool TryFastSampler(const GridSampler& attrs, Emitter& emit) {
  const std::optional<cpu::Sampling> tuned = TunedSampling(attrs, emit);
  if (!tuned) return false;
  const cpu::Sampling s = *tuned;
  const int64_t batch = emit.In("X").size(0);
  const auto sample = [=](Threads& threads, const float* x, const float* grid, float* out) {
    ShareByImage(threads, batch, s.points, 4 * s.channels,
                 [&](int64_t n, int64_t i, int64_t count) {
                   cpu::SampleBilinear(s, x + n * s.channels * s.height * s.width,
                                       grid + 2 * (n * s.points + i),
                                       out + n * s.channels * s.points + i, count);
                 });
  };
  emit.Host<float>(sample, emit.In("X"), emit.In("Grid"), emit.Out("Output"));
  return true;
}

// Threads split the image's gradient by groups of planes, so no sum depends on the thread count.
bool TryFastSamplerGrad(const GridSampler& attrs, Emitter& emit) {
  const std::optional<cpu::Sampling> tuned = TunedSampling(attrs, emit);
  if (!tuned) return false;
  const cpu::Sampling s = *tuned;
  const int64_t batch = emit.In("X").size(0);
  const int64_t pixels = s.height * s.width;

  const int64_t groups = DivideUp(s.channels, cpu::kSampleGroup);
  const bool buffer_per_task = batch * groups <= emit.workers();
  const auto to_image = [=](Threads& threads, const float* grid, const float* d_out, float* sums,
                            float* d_x) {
    threads.ParallelFor(batch * groups, 16 * s.points, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t n = i / groups;
        const int64_t c = i % groups * cpu::kSampleGroup;
        const int64_t plane = n * s.channels + c;
        cpu::Sampling some = s;
        some.channels = std::min(cpu::kSampleGroup, s.channels - c);
        cpu::SampleImageGrad(some, grid + 2 * n * s.points, d_out + plane * s.points,
                             sums + (buffer_per_task ? i : worker) * pixels * cpu::kSampleGroup,
                             d_x + plane * pixels);
      }
    });
  };
  const auto to_grid = [=](Threads& threads, const float* x, const float* grid, const float* d_out,
                           float* d_grid) {
    ShareByImage(threads, batch, s.points, 4 * s.channels,
                 [&](int64_t n, int64_t i, int64_t count) {
                   const int64_t pair = 2 * (n * s.points + i);
                   cpu::SampleGridGrad(s, x + n * s.channels * pixels, grid + pair,
                                       d_out + n * s.channels * s.points + i, d_grid + pair, count);
                 });
  };
  const Operand& cotangent = emit.In("Output@GRAD");
  if (const Operand& out = emit.Out("X@GRAD")) {
    emit.Host<float>(
        to_image, emit.In("Grid"), cotangent,
        emit.Scratch(DType::kFloat32, {std::min<int64_t>(emit.workers(), batch * groups), pixels,
                                       cpu::kSampleGroup}),
        out);
  }
  if (const Operand& out = emit.Out("Grid@GRAD")) {
    emit.Host<float>(to_grid, emit.In("X"), emit.In("Grid"), cotangent, out);
  }
  return true;
}

}  // namespace skiff::ops
