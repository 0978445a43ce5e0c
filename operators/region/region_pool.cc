// roi_align, roi_pool and psroi_pool, whose boxes have no gradient.

#include "operators/index/checks.h"
#include "operators/region/boxes.h"
#include "operators/region/family.h"
#include "operators/region/fast_separable.h"
#include "operators/region/gpu_separable.h"
#include "operators/region/grad_bodies.h"

namespace skiff::ops {
namespace {

void InferRoiAlign(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", {x.dtype, PooledShape(attrs, ctx, x.dim(1))});
}

void InferRoiPool(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Shape shape = PooledShape(attrs, ctx, x.dim(1));
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("Argmax", {DType::kInt64, shape});
}

void InferPsRoiPool(const RegionPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim channels = attrs.output_channels.value_or(0);
  Require(channels.MayBeAtLeast(1), "output_channels must be given, and be at least 1");
  const Dim needed = channels * attrs.pooled_height * attrs.pooled_width;
  Require(needed.MayBe(x.dim(1)),
          "{} has {} channels, but output_channels × pooled_height × pooled_width is {}", x,
          x.dim(1), needed);
  ctx.Output("Out", {x.dtype, PooledShape(attrs, ctx, channels)});
}

// Emits `Body` for each plane of X@GRAD. `places` says where each element of Out@GRAD goes.
template <typename Body, typename Places>
void EmitPlanes(const RegionPool& attrs, Emitter& emit, const Places& places) {
  const Operand& d_out = emit.In("Out@GRAD");
  const Operand& d_x = emit.Out("X@GRAD");
  emit.Map(kFloats, d_x.numel(0, 2), Body{RegionsOf(attrs, emit, d_out)}, d_x, d_out, places,
           PrepareBoxes(attrs, emit).starts);
}

template <typename Body>
void EmitMeanGrad(const RegionPool& attrs, Emitter& emit) {
  EmitPlanes<Body>(attrs, emit, emit.In("ROIs"));
}

void EmitRoiPool(const RegionPool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), RoiPoolBody{RegionsOf(attrs, emit, out)}, emit.In("X"),
           emit.In("ROIs"), PrepareBoxes(attrs, emit).images, out,
           emit.Out("Argmax").As<int64_t>());
}

Typed<int64_t> CheckedArgmax(Emitter& emit) {
  const Operand& argmax = emit.In("Argmax");
  if (!argmax) Fail(ErrorKind::kNotFound, "input Argmax is missing");
  CheckIndices(emit, argmax, emit.In("X").numel(2, 4), -1);
  return argmax.As<int64_t>();
}

void EmitRoiPoolGrad(const RegionPool& attrs, Emitter& emit) {
  EmitPlanes<RoiPoolGradBody>(attrs, emit, CheckedArgmax(emit));
}

void EmitRoiPoolGradGrad(const RegionPool& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out@GRAD@GRAD");
  const Typed<int64_t> argmax = CheckedArgmax(emit);
  emit.Map(kFloats, out.numel(), AtArgmaxBody{RegionsOf(attrs, emit, out)}, out,
           emit.In("X@GRAD@GRAD"), argmax, PrepareBoxes(attrs, emit).images);
}

}  // namespace

void RegisterRegionPooling(OpRegistry& ops) {
  DefineRegionPool(ops, "roi_align", "RoisNum",
                   "The mean of bilinear samples in each bin of each box, as in torchvision.")
      .Out("Out")
      .Attr("sampling_ratio", &RegionPool::sampling_ratio, -1, AtMost(1024))
      .Attr("aligned", &RegionPool::aligned, false)
      .Infer(InferRoiAlign)
      .Kernel(EmitRegionPool<SeparableBody<AlignTaps>>)
      .Fast(TryFastSeparable<AlignTaps>)
      .Gpu(TryGpuSeparable<AlignTaps>)
      .Grad({.of = {"X"}, .reads = {"ROIs"}, .shapes = {"X"}})
      .Kernel(EmitMeanGrad<RoiAlignGradBody>)
      .Fast(TryFastRoiAlignGrad)
      .Gpu(TryGpuRoiAlignGrad)
      .Linear();

  DefineRegionPool(ops, "roi_pool", "RoisNum",
                   "The maximum in each bin of each box, rounded to whole pixels. Argmax is its "
                   "h × W + w, or -1.")
      .Out("Out")
      .Out("Argmax", {.types = Types<int64_t>{}, .optional = true})
      .Infer(InferRoiPool)
      .Kernel(EmitRoiPool)
      .Grad({.of = {"X"}, .reads = {"ROIs", "Argmax"}, .shapes = {"X"}})
      .Kernel(EmitRoiPoolGrad)
      .Grad({.of = {"Out@GRAD"}, .reads = {"ROIs", "Argmax"}, .shapes = {"X", "Out@GRAD"}})
      .Kernel(EmitRoiPoolGradGrad)
      .Linear();

  DefineRegionPool(ops, "psroi_pool", "RoisNum",
                   "The mean in each bin of each box, every bin from channels of its own. It "
                   "needs output_channels.")
      .Out("Out")
      .Attr("output_channels", &RegionPool::output_channels)
      .Infer(InferPsRoiPool)
      .Kernel(EmitRegionPool<PsRoiPoolBody>)
      .Grad({.of = {"X"}, .reads = {"ROIs"}, .shapes = {"X"}})
      .Kernel(EmitMeanGrad<PsRoiPoolGradBody>)
      .Linear();
}

}  // namespace skiff::ops
