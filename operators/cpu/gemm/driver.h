// What matrix products and convolutions share around the matrix kernels: cutting the work into
// blocks for threads.

#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "operators/common/arithmetic.h"
#include "operators/cpu/denormals.h"
#include "operators/cpu/gemm/f32.h"
#include "operators/cpu/gemm/layout.h"
#include "skiff/threads.h"

namespace skiff::ops {

// Rows per block. Every tile height divides it, and its rows stay in cache while the panels pass.
inline constexpr int64_t kBlockRows = 48;
// Up to this many rows at the end join the last block, which saves a pass over the right-hand
// matrix.
inline constexpr int64_t kTailRows = 12;

inline int64_t CountBlocks(int64_t rows) {
  return DivideUp(rows > kBlockRows ? rows - kTailRows : rows, kBlockRows);
}

inline Interval RowsOfBlock(int64_t block, int64_t rows) {
  const int64_t first = block * kBlockRows;
  return {first, rows - first > kBlockRows + kTailRows ? first + kBlockRows : rows};
}

// Where the rows of one block start.
class RowTable {
 public:
  RowTable() = default;
  // Evenly spaced rows.
  RowTable(const float* first, int64_t stride, int64_t count) { Add(first, stride, count); }

  void Add(const float* first, int64_t stride = 0, int64_t count = 1) {
    const float** added = rows_.data() + count_;
    for (int64_t i = 0; i < count; ++i) added[i] = first + i * stride;
    count_ += static_cast<size_t>(count);
  }
  void Advance(int64_t elements) {
    for (size_t i = 0; i < count_; ++i) rows_[i] += elements;
  }
  std::span<const float* const> rows() const { return {rows_.data(), count_}; }

 private:
  std::array<const float*, kBlockRows + kTailRows> rows_;  // unset beyond count_
  size_t count_ = 0;
};

// Some rows of one product, against some panels.
struct Block {
  int64_t product;
  int64_t first_row;
  int64_t rows;
  std::span<const cpu::Panel> panels;
  int worker;
};

// Covers `products` products of `rows` rows each. Threads split by panel as well as by row, so that
// a product with few rows is shared too.
template <typename Function>
void ForEachBlock(Threads& threads, const PanelLayout& layout, int64_t products, int64_t rows,
                  const Function& function) {
  constexpr int64_t kMultiplyAddsPerCycle = 16;
  const int64_t panels = std::ssize(layout.panels());
  const int64_t blocks = CountBlocks(rows);
  const int64_t cost = std::min(rows, kBlockRows) * layout.size() / panels / kMultiplyAddsPerCycle;
  threads.ParallelFor(products * blocks * panels, cost, [&](int64_t i, int64_t end, int worker) {
    [[maybe_unused]] const cpu::DenormalsAsZero flush;
    while (i < end) {
      const Interval block = RowsOfBlock(i / panels % blocks, rows);
      const int64_t first_panel = i % panels;
      const int64_t count = std::min(panels - first_panel, end - i);
      function(Block{
          i / panels / blocks, block.begin, block.size(),
          layout.panels().subspan(static_cast<size_t>(first_panel), static_cast<size_t>(count)),
          worker});
      i += count;
    }
  });
}

// For operands that may be absent.
inline const float* OffsetIfAny(const float* pointer, int64_t offset) {
  return pointer == nullptr ? nullptr : pointer + offset;
}

}  // namespace skiff::ops
