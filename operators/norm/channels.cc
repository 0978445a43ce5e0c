#include "operators/norm/channels.h"

#include <algorithm>

#include "operators/common/reduce.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/cpu/normalize.h"
#include "operators/cpu/reduce.h"
#include "operators/norm/gpu_bodies.h"

namespace skiff::ops {

void EmitChannelProducts(Emitter& emit, AroundAxis channels, const Centred& x, const Centred& y,
                         double scale, const Operand& out) {
  if (emit.target().device != nullptr) {
    EmitGpuProducts(emit, channels, x, y, scale, out);
    return;
  }
  // Short sums stay accurate, and threads can share them.
  constexpr int64_t kRows = 128;
  const int64_t rows = channels.outer;
  const int64_t width = channels.size;
  const int64_t blocks = DivideUp(rows, kRows);
  const auto multiply = [=](Threads& threads, const float* xs, const float* x_centre,
                            const float* ys, const float* y_centre, float* sums) {
    threads.ParallelFor(blocks, kRows * width / 4, [&](int64_t begin, int64_t end, int) {
      std::fill(sums + begin * width, sums + end * width, 0.0f);
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block * kRows;
        cpu::AddProducts({xs + first * width, width, x_centre},
                         {ys + first * width, width, y_centre}, std::min(kRows, rows - first),
                         width, sums + block * width);
      }
    });
  };
  const Operand sums = emit.Scratch(DType::kFloat32, {blocks, width});
  emit.Host<float>(multiply, x.data, x.centre, y.data, y.centre, sums);
  EmitFastSum(emit, {{blocks, width}, {1, width}, scale}, sums, out);
}

void EmitChannelMap(Emitter& emit, AroundAxis channels, const ChannelMap& map, const Operand& out) {
  if (emit.target().device != nullptr) {
    const MapChannelPacksBody body{Divisor(channels.inner), Divisor(channels.size),
                                   static_cast<int>(out.numel())};
    emit.Map(kFloats, DivideUp(out.numel(), kPack), body, map.x, map.centre, map.gain, map.shift,
             map.y, map.y_gain, out);
    return;
  }
  const int64_t width = channels.size;
  const auto apply = [=](Threads& threads, const float* x, const float* centre, const float* gain,
                         const float* shift, const float* y, const float* y_gain, float* result) {
    threads.ParallelFor(channels.outer, width / 2 + 1, [&](int64_t begin, int64_t end, int) {
      cpu::MapChannels({centre, gain, shift, y_gain}, x + begin * width,
                       OffsetIfAny(y, begin * width), result + begin * width, end - begin, width);
    });
  };
  emit.Host<float>(apply, map.x, map.centre, map.gain, map.shift, map.y, map.y_gain, out);
}

}  // namespace skiff::ops
