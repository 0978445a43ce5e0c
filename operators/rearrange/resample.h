// Operators that pick or blend slices by tables worked out while planning: padding, interpolation,
// unfolding, and most of those on sequences. Each describes a `Resampling`, and shares the kernels
// here. Its gradient is the transposed description.

#pragma once

#include <utility>
#include <vector>

#include "operators/families.h"
#include "operators/rearrange/resample_bodies.h"

namespace skiff::ops {

// Along an axis of `extent` slices, slice i of the output is slice sources[i], or is filled in.
// By default it leaves an axis of length 1 as it is.
struct Picks {
  int64_t extent = 1;
  Dims sources = {0};

  int64_t size() const { return std::ssize(sources); }
};

// The same, but slice i is Σ weights[k] × slice sources[k], for k in [starts[i], starts[i + 1]).
struct Blend {
  int64_t extent = 1;
  Dims starts = {0, 1};
  Dims sources = {0};
  std::vector<double> weights = {1};

  // One with room for `size` slices, which `NewSlice` and `Add` fill in order.
  static Blend Empty(int64_t extent, int64_t size);
  void NewSlice() { starts.push_back(starts.back()); }
  void Add(int64_t source, double weight);

  int64_t size() const { return std::ssize(starts) - 1; }
};

// What two neighbouring axes come to when they are taken as one.
Picks Merge(const Picks& major, const Picks& minor);
Blend Merge(const Blend& major, const Blend& minor);

// Of an array seen as [outer, lines, columns, inner]. `Axis` is `Picks` or `Blend`.
template <typename Axis>
struct Resampling {
  int64_t outer = 1;
  Axis lines{}, columns{};
  int64_t inner = 1;

  // Goes on to the next axis.
  void Append(Axis axis) { lines = Merge(lines, std::exchange(columns, std::move(axis))); }
};

Resampling<Blend> Transposed(const Resampling<Picks>& resampling);
Resampling<Blend> Transposed(const Resampling<Blend>& resampling);

// These write all of `out`, even if `x` is empty. `tuned` is for the CPU, and has no effect on
// other types than float32. The filler has one element or `inner` of them, and by default is zero.
void EmitResampled(Emitter& emit, Resampling<Picks> resampling, const Operand& x,
                   const Operand& out, bool tuned, const Operand& filler = {});
void EmitResampled(Emitter& emit, Resampling<Blend> resampling, const Operand& x,
                   const Operand& out, bool tuned);

// The kernels of an operator whose output is its X, resampled as `kDescribe(attrs, emit)` says, and
// those of its gradient.
template <auto kDescribe, bool kTuned, typename Attrs>
void ResampleKernel(const Attrs& attrs, Emitter& emit) {
  EmitResampled(emit, kDescribe(attrs, emit), emit.In("X"), emit.Out("Out"), kTuned);
}

template <auto kDescribe, bool kTuned, typename Attrs>
void ResampleGradKernel(const Attrs& attrs, Emitter& emit) {
  EmitResampled(emit, Transposed(kDescribe(attrs, emit)), emit.In("Out@GRAD"), emit.Out("X@GRAD"),
                kTuned);
}

// Ends the declaration of such an operator, and starts that of its gradient.
template <auto kDescribe, typename Attrs>
OpDefiner<Attrs> WithResampledGrad(OpDefiner<Attrs> op, const GradSlots& slots) {
  return op.Grad(slots)
      .Types(kFloatsAndHalf)
      .Kernel(ResampleGradKernel<kDescribe, false>)
      .Fast(Always<ResampleGradKernel<kDescribe, true, Attrs>>);
}

// The same, after giving it its own kernels.
template <auto kDescribe, typename Attrs>
OpDefiner<Attrs> AsResampling(OpDefiner<Attrs> op, const GradSlots& slots) {
  op.Kernel(ResampleKernel<kDescribe, false>).Fast(Always<ResampleKernel<kDescribe, true, Attrs>>);
  return WithResampledGrad<kDescribe>(op, slots);
}

}  // namespace skiff::ops
