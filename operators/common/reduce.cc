#include "operators/common/reduce.h"

#include <algorithm>
#include <array>
#include <utility>

#include "operators/common/arithmetic.h"
#include "operators/common/bodies.h"
#include "operators/common/gpu_sum_bodies.h"
#include "operators/cpu/reduce.h"

namespace skiff::ops {
namespace {

// A float sum is accurate only while it is short, so a long one is split into partial sums, which
// threads can also share. Along the last axis, each of a few dozen lanes keeps its own sum.
constexpr int64_t kMaxRows = 128;
constexpr int64_t kMaxElements = 4096;

// Sums each block of `block` items along the axis.
void EmitBlockSums(Emitter& emit, AroundAxis axis, int64_t block, float scale, const Operand& x,
                   const Operand& out) {
  const int64_t blocks = DivideUp(axis.size, block);
  const auto sum = [=](Threads& threads, const float* from, float* to) {
    const int64_t cost = std::min(axis.size, block) * axis.inner / 4 + 10;
    threads.ParallelFor(axis.outer * blocks, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i % blocks * block;
        const int64_t count = std::min(block, axis.size - first);
        const float* items = from + (i / blocks * axis.size + first) * axis.inner;
        if (axis.inner == 1) {
          to[i] = scale * cpu::Sum(items, count);
        } else {
          cpu::SumRows(items, count, axis.inner, scale, to + i * axis.inner);
        }
      }
    });
  };
  emit.Host<float>(sum, x, out);
}

// Returns the stage that sums the innermost group of adjacent summed axes, whose elements are
// closest in memory. Updates `reduction` to describe the remaining work.
SumStage TakeStage(Reduction& reduction) {
  Dims& from = reduction.from;
  const int64_t count = Numel(from);
  AroundAxis axis{1, 1, 1};
  size_t end = from.size();
  for (; end > 0 && from[end - 1] == reduction.to[end - 1]; --end) axis.inner *= from[end - 1];
  for (size_t i = end; i > 0 && reduction.to[i - 1] == 1; --i)
    axis.size *= std::exchange(from[i - 1], 1);
  axis.outer = count / (axis.size * axis.inner);
  const SumStage stage(axis);
  if (end > 0) from[end - 1] = stage.parts;
  return stage;
}

void EmitGpuSum(Emitter& emit, Reduction reduction, Operand x, const Operand& out) {
  for (bool last = false; !last;) {
    const SumStage stage = TakeStage(reduction);
    last = reduction.from == reduction.to;
    const Operand sums = last ? out : emit.Scratch(DType::kFloat64, {stage.count});
    Visit(kFloatsAndHalf, x.dtype, [&]<typename From>() {
      emit.Map(kFloatsAndHalf, stage.count, PartialSumBody{stage, last ? reduction.scale : 1}, sums,
               x.As<From>());
    });
    x = sums;
  }
}

}  // namespace

Walk WalkOverReduction(const Reduction& reduction, bool reduced) {
  const Dims strides = RowMajorStrides(reduction.from);
  std::vector<Walk::Axis> axes;
  for (size_t i = 0; i < strides.size(); ++i) {
    if ((reduction.from[i] != reduction.to[i]) != reduced) continue;
    axes.push_back({reduction.from[i], strides[i], strides[i]});
  }
  return Walk::Over(axes);
}

void EmitSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out) {
  const Walk summed = WalkOverReduction(reduction, true);
  emit.Map(kNumbers, Numel(reduction.to),
           SumBody{WalkOverReduction(reduction, false), summed, summed.count(), reduction.scale},
           out, x);
}

void EmitFastSum(Emitter& emit, const Reduction& reduction, const Operand& x, const Operand& out) {
  int64_t count = Numel(reduction.from);
  if (emit.target().device != nullptr && count > 0 && IsFloat(out.dtype)) {
    EmitGpuSum(emit, reduction, x, out);
    return;
  }
  if (out.dtype != DType::kFloat32 || count == 0) {
    EmitSum(emit, reduction, x, out);
    return;
  }
  // Sum one group of adjacent axes at a time. Starting from the outermost keeps the strides of the
  // others unchanged.
  Walk runs = WalkOverReduction(reduction, true);
  if (runs.rank == 0) runs = {1, {{{.size = 1, .first = count}}}};
  Operand source = x;
  for (int run = 0; run < runs.rank; ++run) {
    const int64_t inner = runs.axes[run].first;
    const int64_t block = inner == 1 ? kMaxElements : kMaxRows;
    AroundAxis axis{count / (runs.axes[run].size * inner), runs.axes[run].size, inner};
    do {
      const int64_t left = DivideUp(axis.size, block);
      const bool last = left == 1 && run + 1 == runs.rank;
      count = axis.outer * left * inner;
      const Operand target = last ? out : emit.Scratch(DType::kFloat32, {count});
      EmitBlockSums(emit, axis, block, last ? static_cast<float>(reduction.scale) : 1, source,
                    target);
      source = target;
      axis.size = left;
    } while (axis.size > 1);
  }
}

void EmitGpuProducts(Emitter& emit, AroundAxis channels, const Centred& x, const Centred& y,
                     double scale, const Operand& out) {
  Reduction reduction{
      {channels.outer, channels.size, channels.inner}, {1, channels.size, 1}, scale};
  const SumStage stage = TakeStage(reduction);
  const Operand sums = emit.Scratch(DType::kFloat64, {stage.count});
  emit.Map(kFloats, stage.count, PartialProductsBody{stage, channels}, x.data, x.centre, y.data,
           y.centre, sums.As<double>());
  EmitGpuSum(emit, reduction, sums, out);
}

}  // namespace skiff::ops
