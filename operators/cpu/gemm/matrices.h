// The operands of the matrix kernels. T is the type of an element: float, or a narrower integer.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "operators/common/arithmetic.h"

namespace skiff::ops::cpu {

// A kernel's sums are 32 bits wide, and one instruction adds this many products to each.
template <typename T>
inline constexpr int64_t kDepthGroup = 4 / sizeof(T);

// A depth, rounded up to whole groups.
template <typename T>
constexpr int64_t PaddedDepth(int64_t depth) {
  return DivideUp(depth, kDepthGroup<T>) * kDepthGroup<T>;
}

// Neighbouring columns of the right-hand matrix, packed as [depth / group, width, group] and padded
// with zeros. A tile of the product keeps that width in registers.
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

// A dense right-hand matrix of [depth, columns], or if `transposed`, of [columns, depth].
template <typename T>
struct DenseMatrix {
  const T* data;
  int64_t depth, columns;
  bool transposed;
};

// Fills one panel of `packed`.
template <typename T>
void PackPanel(const DenseMatrix<T>& matrix, const Panel& panel, T* packed) {
  constexpr int64_t kGroup = kDepthGroup<T>;
  packed += panel.offset;
  std::fill_n(packed, PaddedDepth<T>(matrix.depth) * panel.width(), T{});
  for (int64_t k = 0; k < matrix.depth; ++k) {
    for (int64_t i = 0; i < panel.columns; ++i) {
      const int64_t column = panel.first + i;
      packed[(k / kGroup * panel.width() + i) * kGroup + k % kGroup] =
          matrix.data[matrix.transposed ? column * matrix.depth + k : k * matrix.columns + column];
    }
  }
}

inline constexpr std::array<int64_t, 1> kOneRun = {0};

// Rows anywhere in memory. Each consists of runs of `run` elements, which start at `run_starts`
// from its pointer. A run is a whole number of groups.
template <typename T>
struct LeftMatrix {
  int64_t depth() const { return run * std::ssize(run_starts); }

  std::span<const T* const> rows;
  int64_t run = 0;
  std::span<const int64_t> run_starts = kOneRun;
};

template <typename T>
struct RightMatrix {
  const T* data = nullptr;
  std::span<const Panel> panels;
  // If not, each panel prefetches the memory after it, which is usually the next panel.
  bool is_cached = false;
};

}  // namespace skiff::ops::cpu
