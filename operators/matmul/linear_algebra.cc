// dot and inverse.

#include "operators/common/reduce.h"
#include "operators/elementwise/bodies.h"
#include "operators/matmul/family.h"
#include "operators/matmul/inverse_body.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

void InferDot(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() > 0, "{} is a scalar, expected vectors", x);
  RequireSameShape(x, ctx.In("Y"));
  Shape shape(x.shape.begin(), x.shape.end() - 1);
  if (!ctx.ScalarShape().empty()) shape.emplace_back(1);
  ctx.Output("Out", {x.dtype, shape});
}

void EmitDot(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  const Operand products = emit.Scratch(x.dtype, x.sizes());
  const BinaryBody multiply{BinaryOp::kMultiply, BroadcastWalk(x.sizes(), x.sizes())};
  emit.Map(kNumbers, x.numel(), multiply, x, emit.In("Y"), products);
  EmitSum(emit, {{out.numel(), x.size(-1)}, {out.numel(), 1}}, products, out);
}

void DotGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term column = r.In("X").Then("reduce_sum", {{"dim", Dims{-1}}, {"keep_dim", true}});
  const Term d = ReshapeLike(r.In("Out@GRAD"), column);
  r.Output("X@GRAD", r.In("Y") * d);
  r.Output("Y@GRAD", r.In("X") * d);
}

void InferInverse(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  Require(x.rank() >= 2 && x.dim(-1).MayBe(x.dim(-2)),
          "{} has the shape {}, expected square matrices", x, x.shape);
  ctx.Output("Output", x);
}

void EmitInverse(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("Input");
  const int64_t count = x.numel(0, x.rank() - 2);
  const Operand work = emit.Scratch(DType::kFloat64, {2, x.numel()});
  const Operand is_regular = emit.Scratch(DType::kInt32, {count});
  emit.Map(kFloats, count, InverseBody{x.size(-1)}, emit.Out("Output"), x, work.As<double>(),
           is_regular.As<int32_t>());
  emit.Check(kIndices, count, IsNonzeroBody{}, is_regular, Format("{} holds a singular matrix", x));
}

// With the inverse Y, dX = -Yᵀ dY Yᵀ.
void InverseGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term y = r.In("Output");
  const Term left =
      r.Apply("matmul_v2", {{"X", y}, {"Y", r.In("Output@GRAD")}}, {{"trans_x", true}});
  r.Output("Input@GRAD", -r.Apply("matmul_v2", {{"X", left}, {"Y", y}}, {{"trans_y", true}}));
}

}  // namespace

void RegisterLinearAlgebra(OpRegistry& ops) {
  ops.Define("dot", "The sum of X × Y over the last axis, which before Paddle 2.5 stays as a 1.")
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Infer(InferDot)
      .Kernel(EmitDot)
      .Grad({.of = {"X", "Y"}, .reads = {"X", "Y"}})
      .Recipe(DotGrad);

  ops.Define("inverse", "The inverse of each matrix. A singular one is refused.")
      .Types(kFloats)
      .In("Input")
      .Out("Output")
      .Infer(InferInverse)
      .Kernel(EmitInverse)
      .Grad({.of = {"Input"}, .reads = {"Output"}})
      .Recipe(InverseGrad);
}

}  // namespace skiff::ops
