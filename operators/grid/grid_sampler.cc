#include <cstdint>
#include <utility>

#include "operators/grid/bodies.h"
#include "operators/grid/derivative.h"
#include "operators/grid/family.h"
#include "operators/grid/fast_sampler.h"
#include "operators/grid/gpu_sampler.h"

namespace skiff::ops {
namespace {

using Mode = GridSampler::Mode;
using Outside = GridSampler::Outside;

constexpr SamplingSlots kSlots{"grid_sampler_derivative", "Grid", "Output@GRAD", SIZE_MAX};

TensorMeta SampledMeta(const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& grid = ctx.In("Grid");
  Require(x.rank() == 4 || x.rank() == 5, "{} has the shape {}, expected rank 4 or 5", x, x.shape);
  Require(grid.rank() == x.rank() && grid.dim(-1).MayBe(x.rank() - 2),
          "{} has the shape {}, expected rank {} and {} coordinates", grid, grid.shape, x.rank(),
          x.rank() - 2);
  Require(grid.dim(0).MayBe(x.dim(0)), "{} has a batch of {}, but {} has {}", grid, grid.dim(0), x,
          x.dim(0));
  Shape shape = {x.dim(0).Or(grid.dim(0)), x.dim(1)};
  shape.insert(shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
  return {x.dtype, shape, x.lod};
}

void InferSampler(const GridSampler& /*attrs*/, InferContext& ctx) {
  ctx.Output("Output", SampledMeta(ctx));
}

void InferSamplerDerivative(const GridSampler& /*attrs*/, InferContext& ctx) {
  InferDerivative(kSlots, SampledMeta(ctx), ctx);
}

GridSampling SamplingOf(const GridSampler& attrs, const Emitter& emit, int64_t directions = 0) {
  const Operand& x = emit.In("X");
  const Operand& grid = emit.In("Grid");
  const Extents image{x.rank() - 2, {x.size(-1), x.size(-2), x.rank() == 5 ? x.size(2) : 1}};
  return {attrs, image, x.size(0), x.size(1), grid.numel(1, grid.rank() - 1), directions};
}

void EmitSamples(const GridSampling& s, Emitter& emit, const Operand& moves, const Operand& out) {
  emit.Map(kFloats, s.batch * s.points, GridSamplerBody{s}, out, emit.In("X"), emit.In("Grid"),
           moves);
}

void EmitGradients(const GridSampling& s, Emitter& emit, const Operand& moves) {
  const Operand& d_out = emit.In("Output@GRAD");
  const Operand& grid = emit.In("Grid");
  if (const Operand& d_x = emit.Out("X@GRAD")) {
    const ImageGradBody body{s};
    emit.Map(kFloats, s.batch * body.groups(), body, d_x, d_out, grid, moves);
  }
  if (const Operand& d_grid = emit.Out("Grid@GRAD")) {
    emit.Map(kFloats, grid.numel(), GridGradBody{s}, d_grid, d_out, emit.In("X"), grid, moves);
  }
}

void EmitSampler(const GridSampler& attrs, Emitter& emit) {
  EmitSamples(SamplingOf(attrs, emit), emit, {}, emit.Out("Output"));
}

void EmitSamplerGrad(const GridSampler& attrs, Emitter& emit) {
  EmitGradients(SamplingOf(attrs, emit), emit, {});
}

void EmitSamplerDerivative(const GridSampler& attrs, Emitter& emit) {
  const GridSampling sampling = SamplingOf(attrs, emit, std::ssize(emit.InList("Directions")));
  const Operand moves = EmitDirections(emit);
  if (const Operand& tangent = emit.Out("Tangent")) EmitSamples(sampling, emit, moves, tangent);
  EmitGradients(sampling, emit, moves);
}

template <auto kKernel>
bool WithSampling(const GridSampler& attrs, Emitter& emit) {
  return kKernel(SamplingOf(attrs, emit), emit);
}

void SamplerBackward(const GridSampler& /*attrs*/, Recipe& r) { DifferentiateSampling(kSlots, r); }

OpDefiner<GridSampler> DefineSampler(OpRegistry& ops, std::string type, std::string summary) {
  return ops.Define<GridSampler>(std::move(type), std::move(summary))
      .Types(kFloats)
      .In("X")
      .In("Grid")
      .Choice("mode", &GridSampler::mode,
              {{"bilinear", Mode::kBilinear}, {"nearest", Mode::kNearest}})
      .Choice("padding_mode", &GridSampler::outside,
              {{"zeros", Outside::kZeros},
               {"border", Outside::kBorder},
               {"reflection", Outside::kReflection}})
      .Attr("align_corners", &GridSampler::align_corners, true);
}

}  // namespace

void RegisterGridSampler(OpRegistry& ops) {
  DefineSampler(ops, "grid_sampler",
                "Reads X, of rank 4 or 5, at the points of Grid, whose (x, y) or (x, y, z) run "
                "from -1 to 1 across it.")
      .Out("Output")
      .Infer(InferSampler)
      .Kernel(EmitSampler)
      .Fast(TryFastSampler)
      .Gpu(WithSampling<TryGpuSampler>)
      .Grad({.of = {"X", "Grid"}, .reads = {"X", "Grid"}})
      .Kernel(EmitSamplerGrad)
      .Fast(TryFastSamplerGrad)
      .Gpu(WithSampling<TryGpuSamplerGrad>)
      .Backward(SamplerBackward);

  WithDerivativeSlots(DefineSampler(ops, kSlots.derivative,
                                    "For higher orders: Tangent is the derivative of grid_sampler "
                                    "along all the Directions of Grid. The rest is its gradient."),
                      kSlots)
      .Infer(InferSamplerDerivative)
      .Kernel(EmitSamplerDerivative)
      .Backward(SamplerBackward);
}

}  // namespace skiff::ops
