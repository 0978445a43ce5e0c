// Operators that pick or blend slices using tables computed while planning: padding, interpolation,
// unfolding, and most sequence operators. Each describes a `Resampling`, and shares the kernels
// here. Its gradient is the transposed resampling.

#pragma once

#include <utility>
#include <vector>

#include "operators/common/definition.h"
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

  // Returns an empty blend with capacity for `size` slices, which `NewSlice` and `Add` fill in
  // order.
  static Blend Empty(int64_t extent, int64_t size);
  void NewSlice() { starts.push_back(starts.back()); }
  void Add(int64_t source, double weight);

  int64_t size() const { return std::ssize(starts) - 1; }
};

// Combines two adjacent axes into one.
Picks JoinAxes(const Picks& major, const Picks& minor);
Blend JoinAxes(const Blend& major, const Blend& minor);

// The resampling of an array viewed as [outer, lines, columns, inner]. `Axis` is `Picks` or
// `Blend`.
template <typename Axis>
struct Resampling {
  int64_t outer = 1;
  Axis lines{}, columns{};
  int64_t inner = 1;

  // Appends an axis as the new `columns`, and merges the old `columns` into `lines`.
  void Append(Axis axis) { lines = JoinAxes(lines, std::exchange(columns, std::move(axis))); }
};

Resampling<Blend> Transposed(const Resampling<Picks>& resampling);
Resampling<Blend> Transposed(const Resampling<Blend>& resampling);

// These write all of `out`, even if `x` is empty. `tuned` affects only float32 on the CPU. The
// filler has one element or `inner` elements, and defaults to zero.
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

// Sets the operator's kernels, and then calls `WithResampledGrad`.
template <auto kDescribe, typename Attrs>
OpDefiner<Attrs> AsResampling(OpDefiner<Attrs> op, const GradSlots& slots) {
  op.Kernel(ResampleKernel<kDescribe, false>).Fast(Always<ResampleKernel<kDescribe, true, Attrs>>);
  return WithResampledGrad<kDescribe>(op, slots);
}

}  // namespace skiff::ops
