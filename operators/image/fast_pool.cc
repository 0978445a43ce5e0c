#include "operators/image/fast_pool.h"

#include <algorithm>

#include "operators/cpu/pool.h"

namespace skiff::ops {
namespace {

// Calls `function(i, windows, 1 / divisor)` for the output pixels in [begin, end), where i is the
// first of some neighbours whose windows are alike.
template <typename Function>
void ForEachWindow(const PoolBody& body, const float* input, int64_t begin, int64_t end,
                   Function function) {
  const int64_t channels = body.in.channels;
  Image::Position at = body.out.Locate(begin * channels);
  for (int64_t i = begin, count = 0; i < end; i += count) {
    const PoolBody::Patch patch = body.PatchAt(at.y, at.x);
    const bool empty = patch.rows.size() == 0 || patch.columns.size() == 0;
    const int64_t corner =
        empty ? 0 : body.in.Offset(at.n, 0, patch.rows.begin, patch.columns.begin);
    count = 1;
    if (!body.adaptive && !empty && body.x.Source(at.x, 0) >= 0 &&
        patch.columns.size() == body.x.size) {
      const int64_t fitting = (body.in.width - patch.columns.end) / body.x.stride + 1;
      count = std::min({fitting, body.out.width - at.x, end - i});
    }
    const cpu::Pixels first{input + corner, patch.rows.size(), patch.columns.size(),
                            body.in.width * channels, channels};
    function(i, cpu::PoolWindows{first, count, count > 1 ? body.x.stride * channels : 0},
             1.0f / static_cast<float>(patch.divisor));
    at.x += count - 1;
    body.out.Advance(at);
  }
}

int64_t WindowCost(const PoolBody& body) {
  return body.in.channels * DivideUp(body.in.pixels(), body.out.pixels()) / 4 + 20;
}

void EmitWindows(Emitter& emit, const PoolBody& body, const Operand& x, const Operand& out) {
  const auto pool = [body](Threads& threads, const float* input, float* output) {
    threads.ParallelFor(body.out.pixels(), WindowCost(body), [&](int64_t begin, int64_t end, int) {
      ForEachWindow(body, input, begin, end,
                    [&](int64_t i, const cpu::PoolWindows& windows, float share) {
                      if (body.average) {
                        cpu::SumPixels(windows, share, output + i * body.in.channels);
                      } else {
                        cpu::MaxPixels(windows, body.skips_nan, output + i * body.in.channels);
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
    const auto add = [&](int64_t first, const cpu::PoolWindows& alike, float share) {
      cpu::Pixels pixels = alike.first;
      for (int64_t i = first; i < first + alike.count; ++i, pixels.corner += alike.step) {
        float* corner = dx + (pixels.corner - input);
        if (body.average) {
          cpu::AddToPixels(pixels, dy + i * pixels.channels, share, corner);
        } else {
          cpu::AddToMaxPixels(pixels, dy + i * pixels.channels, corner);
        }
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
