// The operators that gradients are clipped with.

#include "operators/common/arithmetic.h"
#include "operators/common/reduce.h"
#include "operators/train/bodies.h"
#include "operators/train/optimizer_simd.h"
#include "operators/train/update.h"

namespace skiff::ops {

void EmitSquares(Emitter& emit, const Operand& x, const Operand& total, bool tuned) {
  const int64_t count = x.numel();
  if (tuned && emit.target().device != nullptr) {
    EmitGpuProducts(emit, {1, 1, count}, {x}, {x}, 1, total);
    return;
  }
  const int64_t blocks = DivideUp(count, kNormBlock);
  const Typed<double> sums = emit.Scratch(DType::kFloat64, {blocks}).As<double>();
  const auto sum_blocks = [=](Threads& threads, const float* from, double* to) {
    threads.ParallelFor(blocks, kNormBlock / 4, [&](int64_t first, int64_t last, int /*worker*/) {
      for (int64_t block = first; block < last; ++block) {
        const int64_t start = block * kNormBlock;
        to[block] = cpu::SumOfSquares(from + start, std::min(kNormBlock, count - start));
      }
    });
  };
  if (tuned) {
    emit.Host<float>(sum_blocks, x, sums);
  } else {
    emit.Map(kFloats, blocks, BlockSquaresBody{count}, x, sums);
  }
  emit.Map(kFloats, 1, TotalBody{blocks}, total, sums);
}

namespace {

void InferSquaredNorm(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {ctx.In("X").dtype, {1}});
}

template <bool kTuned>
void EmitSquaredNorm(const NoAttrs& /*attrs*/, Emitter& emit) {
  EmitSquares(emit, emit.In("X"), emit.Out("Out"), kTuned);
}

bool EmitFastSquaredNorm(const NoAttrs& /*attrs*/, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  EmitSquares(emit, emit.In("X"), emit.Out("Out"), /*tuned=*/true);
  return true;
}

void SquaredNormGrad(const NoAttrs& /*attrs*/, Recipe& recipe) {
  recipe.Output("X@GRAD", recipe.In("X") * (recipe.In("Out@GRAD") * 2));
}

template <bool kTuned>
void EmitClipByNorm(const ClipByNormBody& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand squares = emit.Scratch(DType::kFloat64, {1});
  EmitSquares(emit, emit.In("X"), squares, kTuned);
  emit.Map(kFloats, x.numel(), attrs, x, squares.As<double>(), emit.Out("Out"));
}

}  // namespace

void RegisterVectorNorms(OpRegistry& ops) {
  ops.Define("squared_l2_norm", "The sum of the squares of X, with the shape [1].")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Infer(InferSquaredNorm)
      .Kernel(EmitSquaredNorm<false>)
      .Fast(EmitFastSquaredNorm)
      .Gpu(Always<EmitSquaredNorm<true>>)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(SquaredNormGrad);

  ops.Define<ClipByNormBody>("clip_by_norm", "X, scaled down if its L2 norm is above max_norm.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("max_norm", &ClipByNormBody::max_norm, kRequired, Above(0))
      .Infer(InferLikeX)
      .Kernel(EmitClipByNorm<false>)
      .Gpu(Always<EmitClipByNorm<true>>);
}

}  // namespace skiff::ops
