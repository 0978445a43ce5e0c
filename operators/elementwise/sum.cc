#include "operators/common/axes.h"
#include "operators/elementwise/binary.h"
#include "operators/elementwise/bodies.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

void InferSum(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& first = ctx.In("X");
  for (const Operand& x : ctx.InList("X")) RequireSameShape(x, first);
  ctx.Output("Out", first);
}

template <bool kTuned>
void EmitListSum(const NoAttrs& /*attrs*/, Emitter& emit) {
  const std::span<const Operand> terms = emit.InList("X");
  const Operand& out = emit.Out("Out");
  if (terms.size() == 1) emit.View(out, terms[0].address);
  if (terms.size() == 2) {
    for (const Operand& term : terms) emit.AllowOverwrite(out, term);
  }
  const Walk walk = BroadcastWalk(out.sizes(), out.sizes());
  for (size_t i = 1; i < terms.size(); ++i) {
    const Operand& so_far = i == 1 ? terms[0] : out;
    if (kTuned && out.dtype == DType::kFloat32) {
      EmitFastBinary(emit, BinaryOp::kAdd, walk, so_far, terms[i], out);
    } else {
      emit.Map(kNumbers, out.numel(), BinaryBody{BinaryOp::kAdd, walk}, so_far, terms[i], out);
    }
  }
}

void SumGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  for (size_t i = r.InList("X").size(); i > 0; --i) r.Output("X@GRAD", r.In("Out@GRAD"));
}

}  // namespace

void RegisterSum(OpRegistry& ops) {
  ops.Define("sum", "Adds tensors of the same shape.")
      .Types(kNumbers)
      .In("X", {.list = true})
      .Out("Out")
      .Infer(InferSum)
      .Kernel(EmitListSum<false>)
      .Fast(Always<EmitListSum<true>>)
      .Gpu(Always<EmitListSum<true>>)
      .ChannelsLast(AnyLayout)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Recipe(SumGrad);
}

}  // namespace skiff::ops
