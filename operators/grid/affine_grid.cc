// affine_grid and spatial_transformer_grid.

#include "operators/common/axes.h"
#include "operators/cpu/elementwise.h"
#include "operators/families.h"
#include "operators/grid/bodies.h"

namespace skiff::ops {
namespace {

struct AffineGrid {
  Dims output_shape;
  bool align_corners = true;
  bool planar = false;

  std::string_view output_slot() const { return planar ? "Out" : "Output"; }
};

void RequireTheta(const Operand& theta, int axes) {
  Require(theta.dim(1).MayBe(axes) && theta.dim(2).MayBe(axes + 1),
          "{} has the shape {}, but a grid with {} axes takes [N, {}, {}]", theta, theta.shape,
          axes, axes, axes + 1);
}

void InferAffineGrid(const AffineGrid& attrs, InferContext& ctx) {
  const Operand& theta = ctx.In("Theta");
  const std::optional<Shape> size = IntsFrom(ctx, {"OutputShape"}, attrs.output_shape);
  if (!size) return;
  Require(size->size() == 4 || size->size() == 5,
          "the output shape is {}, expected [N, C, H, W] or [N, C, D, H, W]", *size);
  const int axes = static_cast<int>(size->size()) - 2;
  RequireTheta(theta, axes);

  Shape shape = {theta.dim(0)};
  for (const Dim extent : std::span(*size).subspan(2)) {
    Require(extent.MayBeAtLeast(1), "the output shape is {}, expected sizes of at least 1", *size);
    shape.push_back(extent);
  }
  shape.emplace_back(axes);
  ctx.Output("Output", {theta.dtype, shape, theta.lod});
}

void InferPlanarGrid(const AffineGrid& attrs, InferContext& ctx) {
  const Operand& theta = ctx.In("Theta");
  const Dims& size = attrs.output_shape;
  RequirePair("output_shape", size);
  RequireTheta(theta, 2);
  ctx.Output("Out", {theta.dtype, {theta.dim(0), 2, size[0], size[1]}, theta.lod});
}

AffineGridBody BodyOf(const AffineGrid& attrs, const Emitter& emit) {
  const Operand& out = emit.Out(attrs.output_slot());
  const int x_axis = attrs.planar ? -1 : -2;
  Extents grid{static_cast<int>(emit.In("Theta").size(1)), {1, 1, 1}};
  for (int axis = 0; axis < grid.axes; ++axis) grid.size[axis] = out.size(x_axis - axis);
  return {grid, attrs.align_corners, attrs.planar};
}

void EmitGrid(const AffineGrid& attrs, Emitter& emit) {
  const Operand& theta = emit.In("Theta");
  const AffineGridBody body = BodyOf(attrs, emit);
  emit.Map(kFloats, theta.size(0) * body.grid.points(), body, theta, emit.Out(attrs.output_slot()));
}

// A plane's rows differ only by a constant, so each is a weighted sum of rows that are fixed: the
// x coordinates and ones, spread out to where each output coordinate goes.
bool EmitFastGrid(const AffineGrid& attrs, Emitter& emit) {
  const Operand& thetas = emit.In("Theta");
  const AffineGridBody body = BodyOf(attrs, emit);
  if (thetas.dtype != DType::kFloat32 || body.grid.axes != 2) return false;
  const int64_t width = body.grid.size[0];
  const int64_t height = body.grid.size[1];

  const int64_t spread = attrs.planar ? 1 : 2;  // coordinates in a row
  const int64_t length = width * spread;
  std::vector<float> basis(static_cast<size_t>(2 * spread * length));
  for (int64_t i = 0; i < length; ++i) {
    const int64_t first = 2 * (i % spread) * length + i;
    basis[static_cast<size_t>(first)] = static_cast<float>(body.Coordinate(i / spread, 0));
    basis[static_cast<size_t>(first + length)] = 1;
  }

  const int64_t rows = thetas.size(0) * height * 2 / spread;
  const auto fill = [=](Threads& threads, const float* theta, const float* fixed, float* out) {
    threads.ParallelFor(rows, length, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const double y = body.Coordinate(row % height, 1);
        std::array<float, 4> weights{};
        for (int64_t k = 0; k < spread; ++k) {
          const float* map = theta + (row / height * spread + k) * 3;
          weights[2 * k] = map[0];
          weights[2 * k + 1] = static_cast<float>(map[1] * y + map[2]);
        }
        cpu::WeightedSum(fixed, length, std::span(weights).first(2 * spread), out + row * length,
                         length);
      }
    });
  };
  emit.Host<float>(fill, thetas, emit.Table(basis), emit.Out(attrs.output_slot()));
  return true;
}

}  // namespace

void RegisterAffineGrids(OpRegistry& ops) {
  ops.Define<AffineGrid>("affine_grid",
                         "Maps a regular grid over [-1, 1] through each Theta, for grid_sampler: "
                         "[N, 2, 3] gives [N, H, W, 2], and [N, 3, 4] gives [N, D, H, W, 3].")
      .Types(kFloats)
      .In("Theta", {.rank = 3})
      .In("OutputShape", kIntsTensor)
      .Out("Output")
      .Attr("output_shape", &AffineGrid::output_shape, {})
      .Attr("align_corners", &AffineGrid::align_corners, true)
      .Infer(InferAffineGrid)
      .Kernel(EmitGrid)
      .Fast(EmitFastGrid);

  ops.Define<AffineGrid>("spatial_transformer_grid",
                         "An aligned affine_grid as [B, 2, H, W], with x in plane 0 and y in plane "
                         "1. output_shape is [H, W].",
                         {.output_shape = {}, .planar = true})
      .Types(kFloats)
      .In("Theta", {.rank = 3})
      .Out("Out")
      .Attr("output_shape", &AffineGrid::output_shape, kRequired, AtLeast(1))
      .Infer(InferPlanarGrid)
      .Kernel(EmitGrid)
      .Fast(EmitFastGrid);
}

}  // namespace skiff::ops
