// Strided copies on a GPU, in which neighbouring threads touch neighbouring memory in both arrays.

#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "skiff/dtype.h"

namespace skiff::ops {

// A copy only moves bits, so one type represents all types of its size.
inline constexpr Types<uint8_t, Float16, float, double> kEachSize;

// Copies rows that are contiguous in one array and consist of strided runs in the other. Each work
// item makes one access of the widest size to the contiguous array.
struct CopyLines {
  NarrowWalk starts;  // over the strided array and the dense one
  PackedRows lines;
  Divisor run;
  int run_stride, step;  // in the strided array: from run to run, and within one

  SKIFF_HOST_DEVICE int Strided(int column) const {
    const auto [index, within] = run.Split(column);
    return index * run_stride + within * step;
  }
};

// The target is the dense array.
struct GatherLinesBody : CopyLines {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* target, const T* source) const {
    constexpr int kCount = kPackOf<T>;
    const auto [line, column, left] = lines.Locate(i);
    const NarrowWalk::Offsets start = starts.At(line);
    source += start.first;
    Pack<T, kCount> pack{};
    if (run.Split(column).remainder + kCount <= run.value()) {
      pack = LoadPack<kCount>(source + Strided(column), kCount, step);
    } else {
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) {
        if (k < left) pack[k] = source[Strided(column + k)];
      }
    }
    StorePack(pack, target + start.second + column, left);
  }
};

// The source is the dense array.
struct ScatterLinesBody : CopyLines {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* target, const T* source) const {
    constexpr int kCount = kPackOf<T>;
    const auto [line, column, left] = lines.Locate(i);
    const NarrowWalk::Offsets start = starts.At(line);
    const Pack<T, kCount> pack = LoadPack<kCount>(source + start.second + column, left);
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kCount; ++k) {
      if (k < left) target[start.first + Strided(column + k)] = pack[k];
    }
  }
};

// Transposes planes whose source is contiguous down the rows and whose target is contiguous along
// the columns. Each thread transposes 4 × 4 elements in registers, and 8 × 8 threads share a tile.
struct TransposeTilesBody {
  static constexpr int kLanes = 8;
  static constexpr int kTile = kLanes * kPack;

  // Describes one axis of a plane: the rows or the columns.
  struct Side {
    struct Share {
      int first, count;
    };

    Side(int64_t length, int64_t across)
        : tiles(DivideUp(length, kTile)),
          size(static_cast<int>(length)),
          stride(static_cast<int>(across)),
          step(length % kPack == 0 ? 1 : kLanes) {}

    SKIFF_HOST_DEVICE Share ShareOf(int tile, int lane) const {
      const int first = tile * kTile + (step == 1 ? lane * kPack : lane);
      return {first, step == 1 ? size - first : (size - first + kLanes - 1) / kLanes};
    }

    Divisor tiles;
    int size;
    int stride;  // in the array that is not contiguous along this axis
    // The distance between a thread's elements. If packs would be misaligned, the threads' elements
    // are interleaved.
    int step;
  };

  NarrowWalk planes;  // over the source and the target
  Side rows, columns;

  int64_t items_per_plane() const {
    return int64_t{rows.tiles.value()} * columns.tiles.value() * kLanes * kLanes;
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* target, const T* source) const {
    const auto lane = static_cast<int>(i % (kLanes * kLanes));
    const auto [rest, across] = columns.tiles.Split(i / (kLanes * kLanes));
    const auto [plane, down] = rows.tiles.Split(rest);
    const Side::Share y = rows.ShareOf(down, lane / kLanes);
    const Side::Share x = columns.ShareOf(across, lane % kLanes);
    if (y.count <= 0 || x.count <= 0) return;
    const NarrowWalk::Offsets start = planes.At(plane);
    source += start.first + y.first;
    target += start.second + x.first;

    Pack<Pack<T>> block{};
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) {
      if (k >= x.count) continue;
      const int column = x.first + k * columns.step;
      block[k] = LoadPack(source + column * columns.stride, y.count, rows.step);
    }
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) {
      if (k >= y.count) continue;
      const int row = y.first + k * rows.step;
      StorePack(Pack<T>{{block[0][k], block[1][k], block[2][k], block[3][k]}},
                target + row * rows.stride, x.count, columns.step);
    }
  }
};

}  // namespace skiff::ops
