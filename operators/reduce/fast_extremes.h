// The CPU's tuned search along an axis, for arg_max, reduce_max and their opposites.

#pragma once

#include <array>

#include "operators/common/lines.h"
#include "operators/reduce/extremes_simd.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Emits out[line] = result(elements, index) for the first extreme of each line of `x`, where
// `elements` points to that line. Returns false and emits nothing if the kernel does not apply.
template <typename T, typename Result>
bool TryFastExtremes(Emitter& emit, const Operand& x, AroundAxis lines, bool largest, Typed<T> out,
                     Result result) {
  if (x.dtype != DType::kFloat32 || lines.size > INT32_MAX - 64) return false;
  const auto find = [=](Threads& threads, const float* from, T* to) {
    const int64_t cost = lines.size / 2 + (lines.inner == 1 ? 16 : 1);
    ForEachStretchOfLines(threads, lines, cost, [&](int64_t line, int64_t count) {
      constexpr int64_t kBatch = 256;
      std::array<int32_t, kBatch> indices;
      const int64_t step = lines.inner == 1 ? lines.size : 1;
      for (const int64_t end = line + count; line < end; line += kBatch) {
        const int64_t batch = std::min(kBatch, end - line);
        const float* first = from + lines.LineStart(line);
        cpu::FindExtremes(first, lines, batch, largest, indices.data());
        for (int64_t i = 0; i < batch; ++i)
          to[line + i] = result(first + i * step, indices[static_cast<size_t>(i)]);
      }
    });
  };
  emit.Host<float>(find, x, out);
  return true;
}

}  // namespace skiff::ops
