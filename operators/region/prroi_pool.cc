#include <utility>

#include "operators/grid/derivative.h"
#include "operators/region/boxes.h"
#include "operators/region/family.h"
#include "operators/region/fast_separable.h"
#include "operators/region/gpu_separable.h"
#include "operators/region/grad_bodies.h"

namespace skiff::ops {
namespace {

constexpr SamplingSlots kSlots{"prroi_pool_derivative", "ROIs", "Out@GRAD",
                               PreciseWeights::kMaxOrder};

TensorMeta PooledMeta(const RegionPool& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim channels = attrs.output_channels ? *attrs.output_channels : x.dim(1);
  Require(channels.MayBe(x.dim(1)), "output_channels is {}, but {} has {} channels", channels, x,
          x.dim(1));
  return {x.dtype, PooledShape(attrs, ctx, x.dim(1))};
}

void InferPrecise(const RegionPool& attrs, InferContext& ctx) {
  ctx.Output("Out", PooledMeta(attrs, ctx));
}

void InferPreciseDerivative(const RegionPool& attrs, InferContext& ctx) {
  InferDerivative(kSlots, PooledMeta(attrs, ctx), ctx);
}

// Emits whichever of `tangent` and the two gradients are asked for.
void EmitDerivatives(const RegionPool& attrs, Emitter& emit, int directions, const Operand& moves,
                     const Operand& tangent) {
  const Operand& x = emit.In("X");
  const Operand& boxes = emit.In("ROIs");
  const Operand& d_out = emit.In("Out@GRAD");
  const PreciseDerivative derivative{RegionsOf(attrs, emit, d_out), directions};
  const BoxTables tables = PrepareBoxes(attrs, emit);
  if (tangent) {
    emit.Map(kFloats, tangent.numel(), PreciseTangentBody{derivative}, tangent, x, boxes, moves,
             tables.images);
  }
  if (const Operand& d_x = emit.Out("X@GRAD")) {
    emit.Map(kFloats, x.numel(0, 2), PreciseMapGradBody{derivative}, d_x, d_out, boxes, moves,
             tables.starts);
  }
  if (const Operand& d_boxes = emit.Out("ROIs@GRAD")) {
    if (directions == PreciseWeights::kMaxOrder) {
      Fail(ErrorKind::kUnsupported, "{} has no derivative of order {}", boxes, directions + 1);
    }
    emit.Map(kFloats, boxes.numel(), PreciseBoxGradBody{derivative}, d_boxes, d_out, x, boxes,
             moves, tables.images);
  }
}

void EmitPreciseGrad(const RegionPool& attrs, Emitter& emit) {
  EmitDerivatives(attrs, emit, 0, {}, {});
}

void EmitPreciseDerivative(const RegionPool& attrs, Emitter& emit) {
  EmitDerivatives(attrs, emit, static_cast<int>(emit.InList("Directions").size()),
                  EmitDirections(emit), emit.Out("Tangent"));
}

void PreciseBackward(const RegionPool& /*attrs*/, Recipe& r) { DifferentiateSampling(kSlots, r); }

OpDefiner<RegionPool> DefinePrecise(OpRegistry& ops, std::string type, std::string_view summary) {
  return DefineRegionPool(ops, std::move(type), "BatchRoINums", summary)
      .Attr("output_channels", &RegionPool::output_channels);
}

}  // namespace

void RegisterPrRoiPool(OpRegistry& ops) {
  // The gradient of a corner has a term that depends on Out. Here that term is folded into the
  // weights, so only the shape of Out is used, and no higher-order gradient passes through it.
  DefinePrecise(ops, "prroi_pool",
                "The exact mean of the interpolated map over each bin of each box.")
      .Out("Out")
      .Infer(InferPrecise)
      .Kernel(EmitRegionPool<SeparableBody<PreciseTaps>>)
      .Fast(TryFastSeparable<PreciseTaps>)
      .Gpu(TryGpuSeparable<PreciseTaps>)
      .Grad({.of = {"X", "ROIs"}, .reads = {"X", "ROIs"}, .shapes = {"Out"}})
      .Kernel(EmitPreciseGrad)
      .Fast(TryFastPreciseGrad)
      .Gpu(TryGpuPreciseGrad)
      .Backward(PreciseBackward);

  WithDerivativeSlots(DefinePrecise(ops, kSlots.derivative,
                                    "For higher orders: Tangent is the derivative of prroi_pool "
                                    "along all the Directions of ROIs. The rest is its gradient."),
                      kSlots)
      .Infer(InferPreciseDerivative)
      .Kernel(EmitPreciseDerivative)
      .Backward(PreciseBackward);
}

}  // namespace skiff::ops
