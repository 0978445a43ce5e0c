// The operands of the matrix kernels. Their elements are 32-bit words, declared as floats. A kernel
// for narrower numbers keeps several in each word, which are neighbours along the depth.

#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "operators/common/arithmetic.h"
#include "operators/cpu/prefetch.h"

namespace skiff::ops::cpu {

// Neighbouring columns of the right-hand matrix, packed as [depth, width] and padded with zeros. A
// tile of the product keeps that width in registers.
struct Panel {
  int64_t first;   // column
  int64_t offset;  // in the packed matrix
  int columns;
  int vectors;
  int lanes;
  int tile_rows;  // a multiple of this wastes nothing

  int width() const { return vectors * lanes; }
};

inline constexpr int64_t kWidestPanel = 64;

// The columns that some neighbouring panels cover.
inline Interval ColumnsOf(std::span<const Panel> panels) {
  return {panels.front().first, panels.back().first + panels.back().columns};
}

// A right-hand matrix whose rows are dense and `stride` apart, or if `transposed`, its columns.
struct DenseMatrix {
  const float* data;
  int64_t depth, stride;
  bool transposed;
};

inline constexpr std::array<int64_t, 1> kOneRun = {0};

// Rows anywhere in memory. Each consists of runs of `run` elements, which start at `run_starts`
// from its pointer.
struct LeftMatrix {
  int64_t depth() const { return run * std::ssize(run_starts); }

  std::span<const float* const> rows;
  int64_t run = 0;
  std::span<const int64_t> run_starts = kOneRun;
};

struct RightMatrix {
  const float* data = nullptr;
  std::span<const Panel> panels;
  // If not, each panel prefetches the memory after it, which is usually the next panel.
  bool is_cached = false;
  // What the caller needs next. A unit of its work is one row times one word of this matrix.
  Prefetcher* upcoming = nullptr;
};

}  // namespace skiff::ops::cpu
