// affine_grid and spatial_transformer_grid.

#include <algorithm>
#include <cmath>
#include <utility>

#include "framework/device.h"
#include "operators/common/axes.h"
#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/grid/bodies.h"
#include "operators/grid/family.h"
#include "operators/grid/gpu_bodies.h"
#include "operators/matmul/library_steps.h"

namespace skiff::ops {
namespace {

struct AffineGrid {
  Dims output_shape{};
  bool align_corners = true;
  bool planar = false;
  bool use_cudnn = false;

  std::string_view output_slot() const { return planar ? "Out" : "Output"; }
};

void RequireTheta(const Operand& theta, int axes) {
  Require(theta.dim(1).MayBe(axes) && theta.dim(2).MayBe(axes + 1),
          "{} has the shape {}, but a grid with {} axes takes [N, {}, {}]", theta, theta.shape,
          axes, axes, axes + 1);
}

// Returns the shape of `batch` grids, or null if its rank is not known yet.
std::optional<Shape> GridShape(const AffineGrid& attrs, const OpContext& ctx, Dim batch) {
  if (attrs.planar) {
    RequirePair("output_shape", attrs.output_shape);
    return Shape{batch, 2, attrs.output_shape[0], attrs.output_shape[1]};
  }
  const std::optional<Shape> size = IntsFrom(ctx, {"OutputShape"}, attrs.output_shape);
  if (!size) return std::nullopt;
  Require(size->size() == 4 || size->size() == 5,
          "the output shape is {}, expected [N, C, H, W] or [N, C, D, H, W]", *size);
  Shape shape = {batch};
  for (const Dim extent : std::span(*size).subspan(2)) {
    Require(extent.MayBeAtLeast(1), "the output shape is {}, expected sizes of at least 1", *size);
    shape.push_back(extent);
  }
  shape.emplace_back(std::ssize(*size) - 2);
  return shape;
}

void InferGrid(const AffineGrid& attrs, InferContext& ctx) {
  const Operand& theta = ctx.In("Theta");
  const std::optional<Shape> shape = GridShape(attrs, ctx, theta.dim(0));
  if (!shape) return;
  RequireTheta(theta, static_cast<int>(shape->size()) - 2);
  ctx.Output(attrs.output_slot(), {theta.dtype, *shape, theta.lod});
}

void InferGridGrad(const AffineGrid& attrs, InferContext& ctx) {
  const Operand& d_out = ctx.In(GradName(attrs.output_slot()));
  const std::optional<Shape> shape = GridShape(attrs, ctx, Dim());
  if (!shape) return;
  RequireShape(d_out, *shape);
  const int axes = d_out.rank() - 2;
  ctx.Output("Theta@GRAD", {d_out.dtype, {d_out.dim(0), axes, axes + 1}, d_out.lod});
}

AffineMap MapOf(const AffineGrid& attrs, const Operand& grids) {
  const int x_axis = attrs.planar ? -1 : -2;
  Extents grid{grids.rank() - 2, {1, 1, 1}};
  for (int axis = 0; axis < grid.axes; ++axis) grid.size[axis] = grids.size(x_axis - axis);
  return {grid, attrs.align_corners, attrs.planar};
}

void EmitGrid(const AffineGrid& attrs, Emitter& emit) {
  const Operand& out = emit.Out(attrs.output_slot());
  const AffineGridBody body{MapOf(attrs, out)};
  emit.Map(kFloats, out.size(0) * body.grid.points(), body, emit.In("Theta"), out);
}

void EmitGridGrad(const AffineGrid& attrs, Emitter& emit) {
  const Operand& d_out = emit.In(GradName(attrs.output_slot()));
  const Operand& d_theta = emit.Out("Theta@GRAD");
  emit.Map(kFloats, d_theta.numel(), AffineGridGradBody{MapOf(attrs, d_out)}, d_theta, d_out);
}

// The rows of a plane differ only by a constant. So each is a weighted sum of fixed basis rows,
// which hold the x coordinates and ones at the positions of each output coordinate.
bool EmitFastGrid(const AffineGrid& attrs, Emitter& emit) {
  const Operand& thetas = emit.In("Theta");
  const AffineMap body = MapOf(attrs, emit.Out(attrs.output_slot()));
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
        if (std::isfinite(weights[0] + weights[1] + weights[2] + weights[3])) continue;
        // The zeros in the basis rows have spread one coordinate's NaN to the other, since 0 × NaN
        // is NaN.
        for (int64_t i = 0; i < length; ++i) {
          const int64_t k = 2 * (i % spread);
          out[row * length + i] = weights[k] * fixed[k * length + i] + weights[k + 1];
        }
      }
    });
  };
  emit.Host<float>(fill, thetas, emit.Table(basis), emit.Out(attrs.output_slot()));
  return true;
}

// Sums the rows of a plane twice, unweighted and weighted by y. Each sum gives one row.
bool EmitFastGridGrad(const AffineGrid& attrs, Emitter& emit) {
  const Operand& d_grids = emit.In(GradName(attrs.output_slot()));
  const AffineMap map = MapOf(attrs, d_grids);
  if (d_grids.dtype != DType::kFloat32 || map.grid.axes != 2) return false;
  const int64_t width = map.grid.size[0];
  const int64_t height = map.grid.size[1];
  const int64_t spread = attrs.planar ? 1 : 2;
  const int64_t length = width * spread;
  const int64_t planes = d_grids.size(0) * 2 / spread;

  std::vector<float> factors(static_cast<size_t>(height), 1);
  for (int64_t y = 0; y < height; ++y) factors.push_back(static_cast<float>(map.Coordinate(y, 1)));

  const auto sum = [=](Threads& threads, const float* d_out, const float* ones, float* scratch,
                       float* d_theta) {
    const float* ys = ones + height;
    threads.ParallelFor(planes, height * length / 2, [&](int64_t begin, int64_t end, int worker) {
      float* plain = scratch + 2 * length * worker;
      float* times_y = plain + length;
      for (int64_t plane = begin; plane < end; ++plane) {
        const float* rows = d_out + plane * height * length;
        cpu::WeightedSum(rows, length, {ones, ys}, plain, length);
        cpu::WeightedSum(rows, length, {ys, ys + height}, times_y, length);
        for (int64_t k = 0; k < spread; ++k) {
          std::array<double, 3> row{};
          for (int64_t x = 0; x < width; ++x) {
            row[0] += plain[x * spread + k] * map.Coordinate(x, 0);
            row[1] += times_y[x * spread + k];
            row[2] += plain[x * spread + k];
          }
          std::ranges::copy(row, d_theta + (plane * spread + k) * 3);
        }
      }
    });
  };
  emit.Host<float>(sum, d_grids, emit.Table(factors),
                   emit.Scratch(DType::kFloat32, {emit.workers(), 2, length}),
                   emit.Out("Theta@GRAD"));
  return true;
}

Typed<double> CoordinatesOf(const AffineMap& map, int axis, Emitter& emit) {
  std::vector<double> coordinates(static_cast<size_t>(map.grid.size[axis]));
  for (int64_t i = 0; double& coordinate : coordinates) coordinate = map.Coordinate(i++, axis);
  return emit.Table(coordinates);
}

// cuDNN interleaves the two coordinates of each point, so they are then moved into planes.
bool TryLibraryGrid(Emitter& emit, const Operand& out) {
  constexpr int64_t kMaxBatch = 65535;  // CUDA's limit on the blocks along a grid's y axis
  if (out.size(0) > kMaxBatch || out.size(2) < 2 || out.size(3) < 2) return false;
  const LibraryGrid grid{out.dtype, static_cast<int>(out.size(0)), static_cast<int>(out.size(2)),
                         static_cast<int>(out.size(3))};
  const LibraryStep step(emit, out.dtype, {}, [&](LibraryEpilogue /*none*/) {
    return emit.target().device->Prepare(grid);
  });
  if (!step) return false;
  const Operand points = emit.Scratch(out.dtype, Reorder(out.sizes(), ToChannelsLast()));
  emit.RawStep([step, theta = emit.In("Theta").address, to = points.address](const Frame& frame) {
    step(frame, theta, {}, to);
  });
  EmitFastCopy(emit, Permute(points.address, points.sizes(), ToChannelsFirst()), out);
  return true;
}

bool TryGpuGrid(const AffineGrid& attrs, Emitter& emit) {
  const Operand& out = emit.Out(attrs.output_slot());
  const AffineMap map = MapOf(attrs, out);
  if (map.grid.axes != 2 || !IsNarrow(out.numel())) return false;
  if (attrs.use_cudnn && TryLibraryGrid(emit, out)) return true;
  const PackedRows rows(map.grid.size[0] * (attrs.planar ? 1 : 2), kPack);
  emit.Map(kFloats, out.numel() / rows.length() * rows.packs(),
           AffineRowsBody{rows, Divisor(map.grid.size[1]), attrs.planar}, out, emit.In("Theta"),
           CoordinatesOf(map, 0, emit), CoordinatesOf(map, 1, emit));
  return true;
}

bool TryGpuGridGrad(const AffineGrid& attrs, Emitter& emit) {
  const Operand& d_out = emit.In(GradName(attrs.output_slot()));
  const AffineMap map = MapOf(attrs, d_out);
  if (map.grid.axes != 2 || !IsNarrow(d_out.numel())) return false;
  const int64_t width = map.grid.size[0];
  const int64_t height = map.grid.size[1];
  const int64_t spread = attrs.planar ? 1 : 2;
  const int64_t planes = d_out.size(0) * 2 / spread;
  const AroundAxis rows{planes, height, width * spread};
  const SumStage stage(rows, SumStage::PartsOf(rows));
  const Operand terms = emit.Scratch(DType::kFloat64, {planes, stage.parts * width, spread * 3});
  emit.Map(kFloats, stage.count,
           AffineTermsBody{stage, Divisor(width * spread), Divisor(height), attrs.planar}, d_out,
           CoordinatesOf(map, 0, emit), CoordinatesOf(map, 1, emit), terms.As<double>());
  EmitFastSum(emit, {terms.sizes(), {planes, 1, spread * 3}}, terms, emit.Out("Theta@GRAD"));
  return true;
}

OpDefiner<AffineGrid> DefineGrid(OpRegistry& ops, std::string type, std::string summary,
                                 const AffineGrid& attrs) {
  return ops.Define<AffineGrid>(std::move(type), std::move(summary), attrs)
      .Types(kFloats)
      .In("Theta", {.rank = 3})
      .Out(std::string(attrs.output_slot()))
      .Infer(InferGrid)
      .Kernel(EmitGrid)
      .Fast(EmitFastGrid)
      .Gpu(TryGpuGrid);
}

}  // namespace

void RegisterAffineGrids(OpRegistry& ops) {
  DefineGrid(ops, "affine_grid",
             "Maps a regular grid over [-1, 1] through each Theta, for grid_sampler: [N, 2, 3] "
             "gives [N, H, W, 2], and [N, 3, 4] gives [N, D, H, W, 3].",
             {})
      .In("OutputShape", kIntsTensor)
      .Attr("output_shape", &AffineGrid::output_shape, {})
      .Attr("align_corners", &AffineGrid::align_corners, true)
      .Grad({.of = {"Theta"}})
      .Infer(InferGridGrad)
      .Kernel(EmitGridGrad)
      .Fast(EmitFastGridGrad)
      .Gpu(TryGpuGridGrad)
      .Linear();

  DefineGrid(ops, "spatial_transformer_grid",
             "An aligned affine_grid as [B, 2, H, W], with x in plane 0 and y in plane 1. "
             "output_shape is [H, W]. With use_cudnn, a GPU leaves it to cuDNN.",
             {.planar = true})
      .Attr("output_shape", &AffineGrid::output_shape, kRequired, AtLeast(1))
      .Attr("use_cudnn", &AffineGrid::use_cudnn, false)
      .Grad({.of = {"Theta"}})
      .Infer(InferGridGrad)
      .Kernel(EmitGridGrad)
      .Fast(EmitFastGridGrad)
      .Gpu(TryGpuGridGrad)
      .Linear();
}

}  // namespace skiff::ops
