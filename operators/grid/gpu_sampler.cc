#include "operators/grid/gpu_sampler.h"

#include <algorithm>
#include <optional>

#include "operators/grid/gpu_bodies.h"

namespace skiff::ops {
namespace {

std::optional<PlaneSampling> PlanesOf(const GridSampling& s) {
  // The pyramid has up to `Level::kCount` bounds for each point.
  const int64_t max_items =
      std::max(s.image.points(), s.points) * s.batch * std::max<int64_t>(s.channels, Level::kCount);
  if (s.image.axes != 2 || !IsNarrow(max_items)) return std::nullopt;
  return PlaneSampling{s,
                       static_cast<int>(s.image.size[0]),
                       static_cast<int>(s.image.size[1]),
                       static_cast<int>(s.channels),
                       Divisor(s.points),
                       Divisor(DivideUp(s.channels, kPack))};
}

void EmitImageGrad(const PlaneSampling& planes, Emitter& emit, const Operand& d_x) {
  const Operand& grid = emit.In("Grid");
  const int64_t batch = grid.size(0);
  std::array<Level, Level::kCount> levels{};
  int64_t blocks = 0;
  int64_t rows = grid.size(1);
  int64_t columns = grid.size(2);
  for (Level& level : levels) {
    level = {static_cast<int>(blocks), static_cast<int>(rows), static_cast<int>(columns)};
    blocks += batch * rows * columns;
    rows = DivideUp(rows, Level::kFan);
    columns = DivideUp(columns, Level::kFan);
  }

  const Operand fractions = emit.Scratch(grid.dtype, grid.sizes());
  const Operand pyramid = emit.Scratch(DType::kInt32, {blocks, 4});
  emit.Map(kFloats, grid.numel(0, 3), PointBoundsBody{planes}, grid, fractions,
           pyramid.As<Bounds>());
  for (size_t i = 1; i < levels.size(); ++i) {
    emit.Map(Types<int32_t>{}, batch * levels[i].rows * levels[i].columns,
             BlockBoundsBody{levels[i - 1], levels[i]}, pyramid);
  }
  emit.Map(kFloats, batch * planes.groups.value() * d_x.numel(2, 4),
           GatherPointsBody{planes, Divisor(planes.width), Divisor(planes.height), levels}, d_x,
           emit.In("Output@GRAD"), fractions, pyramid.As<Bounds>());
}

}  // namespace

bool TryGpuSampler(const GridSampling& sampling, Emitter& emit) {
  const std::optional<PlaneSampling> planes = PlanesOf(sampling);
  if (!planes) return false;
  emit.Map(kFloats, sampling.batch * planes->groups.value() * sampling.points,
           SamplePlanesBody{*planes}, emit.Out("Output"), emit.In("X"), emit.In("Grid"));
  return true;
}

bool TryGpuSamplerGrad(const GridSampling& sampling, Emitter& emit) {
  const std::optional<PlaneSampling> planes = PlanesOf(sampling);
  if (!planes) return false;
  if (const Operand& d_x = emit.Out("X@GRAD")) EmitImageGrad(*planes, emit, d_x);
  if (const Operand& d_grid = emit.Out("Grid@GRAD")) {
    emit.Map(kFloats, sampling.batch * sampling.points, PointGradBody{*planes}, d_grid,
             emit.In("Output@GRAD"), emit.In("X"), emit.In("Grid"));
  }
  return true;
}

}  // namespace skiff::ops
