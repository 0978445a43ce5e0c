#include <limits>

#include "operators/cpu/sample.h"
#include "operators/families.h"
#include "operators/grid/bodies.h"

namespace skiff::ops {
namespace {

using Mode = GridSampler::Mode;
using Outside = GridSampler::Outside;

void InferGridSampler(const GridSampler& /*attrs*/, InferContext& ctx) {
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
  ctx.Output("Output", {x.dtype, shape, x.lod});
}

void EmitGridSampler(const GridSampler& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& grid = emit.In("Grid");
  const Extents image{x.rank() - 2, {x.size(-1), x.size(-2), x.rank() == 5 ? x.size(2) : 1}};
  const GridSamplerBody body{attrs, image, x.size(1), grid.numel(1, grid.rank() - 1)};
  emit.Map(kFloats, x.size(0) * body.points, body, x, grid, emit.Out("Output"));
}

bool EmitFastGridSampler(const GridSampler& attrs, Emitter& emit) {
  // The kernel works out offsets in float, which counts exactly up to here.
  constexpr int64_t kMostPixels = int64_t{1} << std::numeric_limits<float>::digits;
  const Operand& images = emit.In("X");
  if (images.dtype != DType::kFloat32 || images.rank() != 4 || attrs.mode != Mode::kBilinear ||
      attrs.outside == Outside::kReflection || images.numel(2, 4) > kMostPixels) {
    return false;
  }
  const int64_t batch = images.size(0);
  const int64_t points = emit.In("Grid").numel(1, 3);
  const cpu::Sampling sampling{.channels = images.size(1),
                               .height = images.size(2),
                               .width = images.size(3),
                               .points = points,
                               .align_corners = attrs.align_corners,
                               .clamp = attrs.outside == Outside::kBorder};
  const int64_t image_size = images.numel(1, 4);

  const auto sample = [=](Threads& threads, const float* x, const float* grid, float* out) {
    threads.ParallelFor(batch * points, 4 * sampling.channels, [&](int64_t i, int64_t end, int) {
      while (i < end) {
        const int64_t n = i / points;
        const int64_t count = std::min(end, (n + 1) * points) - i;
        cpu::SampleBilinear(sampling, x + n * image_size, grid + 2 * i,
                            out + n * sampling.channels * points + i % points, count);
        i += count;
      }
    });
  };
  emit.Host<float>(sample, images, emit.In("Grid"), emit.Out("Output"));
  return true;
}

}  // namespace

void RegisterGridSampler(OpRegistry& ops) {
  ops.Define<GridSampler>("grid_sampler",
                          "Reads X, of rank 4 or 5, at the points of Grid, whose (x, y) or "
                          "(x, y, z) run from -1 to 1 across it.")
      .Types(kFloats)
      .In("X")
      .In("Grid")
      .Out("Output")
      .Choice("mode", &GridSampler::mode,
              {{"bilinear", Mode::kBilinear}, {"nearest", Mode::kNearest}})
      .Choice("padding_mode", &GridSampler::outside,
              {{"zeros", Outside::kZeros},
               {"border", Outside::kBorder},
               {"reflection", Outside::kReflection}})
      .Attr("align_corners", &GridSampler::align_corners, true)
      .Infer(InferGridSampler)
      .Kernel(EmitGridSampler)
      .Fast(EmitFastGridSampler);
}

}  // namespace skiff::ops
