#include "operators/common/strided_copy.h"

#include <algorithm>

#include "operators/common/arithmetic.h"
#include "operators/common/bodies.h"
#include "operators/common/gpu_copy_bodies.h"
#include "operators/common/tiles.h"
#include "operators/cpu/copy.h"

namespace skiff::ops {
namespace {

using Axis = Walk::Axis;

// Elements per tile: 32 kB of floats, so that a transposed tile stays in the L1 cache.
constexpr int64_t kTileElements = 8192;

// Emits `copy_tile(source, target, rows, columns)` for each tile.
template <typename T, typename CopyTile>
void EmitTiles(Emitter& emit, Address source, Address target, const Tiles& tiles,
               CopyTile copy_tile) {
  const auto copy_all = [=](Threads& threads, const T* from, T* to) {
    tiles.ForEach(threads, [&](const Tiles::Tile& tile) {
      copy_tile(from + tile.corner.first, to + tile.corner.second, tile.rows, tile.columns);
    });
  };
  emit.Host<T>(copy_all, Typed<T>{source}, Typed<T>{target});
}

template <typename T>
void CopyLine(const T* from, T* to, Axis along, int64_t count) {
  if (along.first == 1 && along.second == 1) {
    std::copy_n(from, count, to);
    return;
  }
  for (int64_t i = 0; i < count; ++i) to[i * along.second] = from[i * along.first];
}

// T stands for every element type of its size.
template <typename T>
void EmitFastCopyOf(Emitter& emit, const StridedCopy& copy, Address target) {
  Walk outer = copy.walk;
  const Axis columns = outer.RemoveLast();

  if constexpr (std::is_same_v<T, float>) {
    // If the source and the target are contiguous along different axes, this is a transposition.
    const auto along = std::find_if(outer.axes.begin(), outer.axes.begin() + outer.rank,
                                    [](const Axis& axis) { return axis.first == 1; });
    if (columns.first != 1 && columns.second == 1 && along != outer.axes.begin() + outer.rank) {
      const Axis rows = outer.Remove(static_cast<int>(along - outer.axes.begin()));
      const int64_t tile_rows =
          std::clamp<int64_t>(kTileElements / columns.size, 64, kTileElements);
      const int64_t tile_columns = kTileElements / std::min(rows.size, tile_rows);
      EmitTiles<T>(emit, copy.source, target, {outer, rows, columns, tile_rows, tile_columns},
                   [=](const T* from, T* to, int64_t height, int64_t width) {
                     cpu::Transpose(from, columns.first, to, rows.second, height, width);
                   });
      return;
    }
  }

  const Axis rows = outer.RemoveLast();
  const int64_t tile_rows = DivideUp(kTileElements, columns.size);
  EmitTiles<T>(emit, copy.source, target, {outer, rows, columns, tile_rows, kTileElements},
               [=](const T* from, T* to, int64_t height, int64_t width) {
                 if constexpr (std::is_same_v<T, float>) {
                   if (columns.first == 1 && columns.second == 1) {
                     cpu::CopyRows(from, rows.first, to, rows.second, height, width);
                     return;
                   }
                 }
                 for (int64_t y = 0; y < height; ++y) {
                   CopyLine(from + y * rows.first, to + y * rows.second, columns, width);
                 }
               });
}

// Returns the walk with its two arrays swapped, and its axes in the source's order.
Walk Swapped(const Walk& walk) {
  std::vector<Axis> axes(walk.axes.begin(), walk.axes.begin() + walk.rank);
  for (Axis& axis : axes) std::swap(axis.first, axis.second);
  std::ranges::sort(axes, std::greater(), &Axis::second);
  return Walk::Over(axes);
}

// Copies row by row. A row spans the last one or two axes, as far as they are contiguous in the
// walk's second array.
template <typename Body>
void EmitLines(Emitter& emit, Walk walk, const Operand& source, const Operand& target) {
  const auto take_if_dense = [&walk](int64_t stride) {
    return walk.rank > 0 && walk.axes[walk.rank - 1].second == stride ? walk.RemoveLast() : Axis{};
  };
  const Axis run = take_if_dense(1);
  const Axis runs = take_if_dense(run.size);
  const PackedRows lines(runs.size * run.size,
                         kWidestAccess / static_cast<int>(SizeOf(target.dtype)));
  const Body body{{NarrowWalk(walk), lines, Divisor(run.size), static_cast<int>(runs.first),
                   static_cast<int>(run.first)}};
  emit.Map(kEachSize, walk.count() * lines.packs(), body, target, source);
}

void EmitGpuCopy(Emitter& emit, const StridedCopy& copy, Operand target) {
  if (!NarrowWalk::Fits(copy.walk)) {
    EmitCopy(emit, copy, target);
    return;
  }
  switch (SizeOf(target.dtype)) {
    case 1: target.dtype = DType::kUint8; break;
    case 2: target.dtype = DType::kFloat16; break;
    case 4: target.dtype = DType::kFloat32; break;
    default: target.dtype = DType::kFloat64; break;
  }
  Operand source = target;
  source.address = copy.source;

  // With fewer rows or columns than this, most of a tile's threads would be idle. A row-by-row copy
  // is efficient there, because it interleaves so few streams that its accesses stay close
  // together.
  constexpr int64_t kMinSide = 8;
  Walk planes = copy.walk;
  const Axis columns = planes.RemoveLast();
  const std::span<const Axis> others(planes.axes.data(), static_cast<size_t>(planes.rank));
  const auto along = std::ranges::find(others, 1, &Axis::first);
  const bool transposes = columns.first > 1 && columns.second == 1 && along != others.end();
  if (!transposes || columns.size < kMinSide) {
    EmitLines<GatherLinesBody>(emit, copy.walk, source, target);
  } else if (along->size < kMinSide) {
    EmitLines<ScatterLinesBody>(emit, Swapped(copy.walk), source, target);
  } else {
    const Axis rows = planes.Remove(static_cast<int>(along - others.begin()));
    const TransposeTilesBody body{
        NarrowWalk(planes), {rows.size, rows.second}, {columns.size, columns.first}};
    emit.Map(kEachSize, planes.count() * body.items_per_plane(), body, target, source);
  }
}

}  // namespace

StridedCopy Gather(Address source, const Dims& dims, const Dims& strides) {
  const Dims dense = RowMajorStrides(dims);
  std::vector<Axis> axes;
  axes.reserve(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) axes.push_back({dims[i], strides[i], dense[i]});
  return {source, Walk::Over(axes)};
}

StridedCopy Permute(Address source, const Dims& dims, const Dims& order) {
  return Gather(source, Reorder(dims, order), Reorder(RowMajorStrides(dims), order));
}

StridedCopy Inverse(const StridedCopy& copy, Address source) {
  return {source, Swapped(copy.walk)};
}

Operand Advance(Operand operand, int64_t elements) {
  operand.address.offset += elements * SizeOf(operand.dtype);
  return operand;
}

void EmitZeros(Emitter& emit, const Operand& target) {
  emit.Map(kAllTypes, target.numel(), FillBody{0, 0}, target);
}

void EmitCopy(Emitter& emit, const StridedCopy& copy, const Operand& target) {
  Operand source = target;  // for its type
  source.address = copy.source;
  emit.Map(kAllTypes, copy.walk.count(), CopyBody{copy.walk}, target, source);
}

void EmitFastCopy(Emitter& emit, const StridedCopy& copy, const Operand& target) {
  if (emit.target().device != nullptr) {
    EmitGpuCopy(emit, copy, target);
    return;
  }
  switch (SizeOf(target.dtype)) {
    case 1: EmitFastCopyOf<uint8_t>(emit, copy, target.address); break;
    case 2: EmitFastCopyOf<uint16_t>(emit, copy, target.address); break;
    case 4: EmitFastCopyOf<float>(emit, copy, target.address); break;
    default: EmitFastCopyOf<uint64_t>(emit, copy, target.address); break;
  }
}

void EmitCopyToUpdate(Emitter& emit, const Operand& x, const Operand& out,
                      std::initializer_list<Address> others) {
  if (emit.target().device != nullptr) {
    EmitFastCopy(emit, Gather(x.address, {x.numel()}, {1}), out);
    return;
  }
  if (std::ranges::count(others, x.address.buffer, &Address::buffer) == 0)
    emit.AllowOverwrite(out, x);
  const auto copy = [bytes = x.numel() * SizeOf(x.dtype)](Threads& threads, const std::byte* from,
                                                          std::byte* to) {
    constexpr int64_t kPiece = 4096;
    if (from == to) return;
    threads.ParallelFor(DivideUp(bytes, kPiece), kPiece / 8, [&](int64_t begin, int64_t end, int) {
      std::copy(from + begin * kPiece, from + std::min(end * kPiece, bytes), to + begin * kPiece);
    });
  };
  emit.Host<std::byte>(copy, x, out);
}

Operand EmitPermuted(Emitter& emit, const Operand& operand, const Dims& order) {
  Operand permuted = emit.Scratch(operand.dtype, Reorder(operand.sizes(), order));
  EmitFastCopy(emit, Permute(operand.address, operand.sizes(), order), permuted);
  return permuted;
}

}  // namespace skiff::ops
