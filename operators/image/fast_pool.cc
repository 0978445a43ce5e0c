#include "operators/image/fast_pool.h"

#include <algorithm>

#include "operators/cpu/pool.h"

namespace skiff::ops {
namespace {

// Calls `function(i, pixels, 1 / divisor)` for each output pixel i in [begin, end).
template <typename Function>
void ForEachWindow(const PoolBody& body, const float* input, int64_t begin, int64_t end,
                   Function function) {
  const int64_t channels = body.in.channels;
  Image::Position at = body.out.Locate(begin * channels);
  for (int64_t i = begin; i < end; ++i, body.out.Advance(at)) {
    const PoolBody::Patch patch = body.PatchAt(at.y, at.x);
    const bool empty = patch.rows.size() == 0 || patch.columns.size() == 0;
    const int64_t corner =
        empty ? 0 : body.in.Offset(at.n, 0, patch.rows.begin, patch.columns.begin);
    function(i,
             cpu::Pixels{input + corner, patch.rows.size(), patch.columns.size(),
                         body.in.width * channels, channels},
             1.0f / static_cast<float>(patch.divisor));
  }
}

int64_t WindowCost(const PoolBody& body) {
  return body.in.channels * DivideUp(body.in.pixels(), body.out.pixels()) / 4 + 20;
}

void EmitWindows(Emitter& emit, const PoolBody& body, const Operand& x, const Operand& out) {
  const auto pool = [body](Threads& threads, const float* input, float* output) {
    threads.ParallelFor(body.out.pixels(), WindowCost(body), [&](int64_t begin, int64_t end, int) {
      ForEachWindow(body, input, begin, end,
                    [&](int64_t i, const cpu::Pixels& pixels, float share) {
                      if (body.average) {
                        cpu::SumPixels(pixels, share, output + i * pixels.channels);
                      } else {
                        cpu::MaxPixels(pixels, body.skips_nan, output + i * pixels.channels);
                      }
                    });
    });
  };
  emit.Host<float>(pool, x, out);
}

}  // namespace

void EmitFastPool(Emitter& emit, const PoolBody& body, const Operand& x, const Operand& out) {
  const bool whole_image = body.adaptive && body.out.height == 1 && body.out.width == 1;
  if (!whole_image || body.in.height == 1) {
    EmitWindows(emit, body, x, out);
    return;
  }
  // Pool each row first, and then the row results. Threads can share that, and short sums are
  // accurate.
  PoolBody each_row = body;
  PoolBody rows = body;
  each_row.out.height = body.in.height;
  rows.in = each_row.out;
  const Operand partial = emit.Scratch(x.dtype, {each_row.out.pixels(), body.in.channels});
  EmitWindows(emit, each_row, x, partial);
  EmitWindows(emit, rows, partial, out);
}

// Windows may overlap, so one thread handles each whole image.
void EmitFastPoolGrad(Emitter& emit, const PoolBody& body, const Operand& x,
                      const Operand& cotangent, const Operand& gradient) {
  const int64_t windows = body.out.height * body.out.width;
  const int64_t size = body.in.Offset(1, 0, 0, 0);
  const auto scatter = [=](Threads& threads, const float* input, const float* dy, float* dx) {
    const auto add = [&](int64_t i, const cpu::Pixels& pixels, float share) {
      float* corner = dx + (pixels.corner - input);
      if (body.average) {
        cpu::AddToPixels(pixels, dy + i * pixels.channels, share, corner);
      } else {
        cpu::AddToMaxPixels(pixels, dy + i * pixels.channels, corner);
      }
    };
    threads.ParallelFor(body.in.batch, 2 * windows * WindowCost(body),
                        [&](int64_t begin, int64_t end, int) {
                          for (int64_t n = begin; n < end; ++n) {
                            std::fill_n(dx + n * size, size, 0.0f);
                            ForEachWindow(body, input, n * windows, (n + 1) * windows, add);
                          }
                        });
  };
  emit.Host<float>(scatter, x, cotangent, gradient);
}

}  // namespace skiff::ops
