#include "operators/index/blocks.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"

namespace skiff::ops {

Blocks::Blocks(Operand indices, const LocateBody& locate, AroundAxis lines, int64_t run)
    : indices_(std::move(indices)), locate_(locate), lines_(lines), run_(run) {}

Blocks Blocks::Slices(const Operand& x, const Operand& indices, int axis) {
  const auto [outer, size, inner] = Around(x, axis);
  const std::array<Walk::Axis, 2> axes = {{{outer, size * inner, 0}, {indices.numel(), 0, 1}}};
  return {indices, {{1, {size}, {inner}}, Walk::Over(axes)}, {outer, indices.numel(), 1}, inner};
}

Blocks Blocks::AtCoordinates(const Operand& x, const Operand& indices) {
  const int64_t count = indices.numel(0, indices.rank() - 1);
  IndexedAxes indexed{static_cast<int>(indices.size(-1))};
  for (int k = 0; k < indexed.depth; ++k) {
    indexed.sizes[k] = x.size(k);
    indexed.strides[k] = x.numel(k + 1, x.rank());
  }
  const std::array<Walk::Axis, 1> axes = {{{count, 0, indexed.depth}}};
  return {indices, {indexed, Walk::Over(axes)}, {1, count, 1}, x.numel(indexed.depth, x.rank())};
}

Blocks Blocks::AlongAxis(const Operand& x, const Operand& indices, int axis) {
  const Dims strides = RowMajorStrides(x.sizes());
  const Dims own = RowMajorStrides(indices.sizes());
  std::vector<Walk::Axis> axes;
  axes.reserve(own.size());
  for (int i = 0; i < x.rank(); ++i) {
    axes.push_back({indices.size(i), i == axis ? 0 : strides[i], own[i]});
  }
  return {
      indices, {{1, {x.size(axis)}, {strides[axis]}}, Walk::Over(axes)}, Around(indices, axis), 1};
}

Typed<int64_t> Blocks::EmitStarts(Emitter& emit) const {
  const std::span<const int64_t> sizes(locate_.sizes.data(), static_cast<size_t>(locate_.depth));
  emit.Check(kIndices, indices_.numel(), IsOnAxisBody{locate_}, indices_,
             Format("{} holds a value outside the extents {}", indices_, sizes));
  const int64_t count = locate_.walk.count();
  const Typed<int64_t> starts = emit.Scratch(DType::kInt64, {count}).As<int64_t>();
  emit.Map(kIndices, count, locate_, indices_, starts);
  return starts;
}

void Blocks::EmitTake(Emitter& emit, const Operand& array, const Operand& out, bool tuned) const {
  const Typed<int64_t> starts = EmitStarts(emit);
  if (!tuned) {
    emit.Map(kAllTypes, out.numel(), TakeBlocksBody{run_}, out, array, starts);
    return;
  }
  const int64_t size = SizeOf(out.dtype);
  const auto copy = [size, bytes = run_ * size, count = locate_.walk.count()](
                        Threads& threads, const std::byte* from, const int64_t* at, std::byte* to) {
    threads.ParallelFor(count, bytes / 16 + 4, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) std::copy_n(from + at[i] * size, bytes, to + i * bytes);
    });
  };
  emit.Host<std::byte>(copy, array, starts, out);
}

void Blocks::EmitPut(Emitter& emit, const Operand& values, const Operand& array, Merge merge,
                     bool include_self) const {
  const Typed<int64_t> starts = EmitStarts(emit);
  Operand counts;
  if (merge == Merge::kMean || (!include_self && merge != Merge::kAssign))
    counts = emit.Scratch(DType::kInt64, array.sizes());
  emit.Map(kAllTypes, lines_.outer * lines_.inner * run_,
           PutBlocksBody{lines_, run_, merge, include_self}, array, values, starts,
           counts.As<int64_t>());
}

std::optional<Shape> ShapeAtCoordinates(const Operand& x, const Operand& indices) {
  Require(indices.rank() > 0 && (x.rank() - indices.dim(-1)).MayBeAtLeast(0),
          "{} has the shape {}, expected a last extent of at most the rank of {}, {}", indices,
          indices.shape, x, x.rank());
  if (!indices.dim(-1).known()) return std::nullopt;
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + indices.size(-1), x.shape.end());
  return shape;
}

int CheckAlongAxis(const Operand& x, const Operand& indices, int64_t axis) {
  const int along = NormalizeAxis("the axis", axis, x.rank());
  bool fits = indices.rank() == x.rank();
  for (int i = 0; fits && i < x.rank(); ++i) {
    fits = i == along || (x.dim(i) - indices.dim(i)).MayBeAtLeast(0);
  }
  Require(fits, "{} has the shape {}, which except on axis {} must fit into the shape {} of {}",
          indices, indices.shape, along, x.shape, x);
  return along;
}

}  // namespace skiff::ops
