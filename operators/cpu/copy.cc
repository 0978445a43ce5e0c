#include "operators/cpu/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/copy.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

HWY_INLINE void CopyRow(const float* from, float* to, int64_t count) {
  ForEachVector(count, [&](auto access, int64_t i)
                           SKIFF_LAMBDA { access.Store(access.Load(from + i), to + i); });
}

// The next three each do what they can of a transposition. This one weaves a few long source rows
// into a dense target, and returns the number of target rows done.
template <int kColumns>
int64_t Interleave(const float* from, int64_t from_stride, float* to, int64_t rows) {
  int64_t r = 0;
  for (; r + kLanes <= rows; r += kLanes, to += int64_t{kLanes} * kColumns) {
    std::array<V, kColumns> v;
    SKIFF_UNROLL for (int c = 0; c < kColumns; ++c) v[c] =
        hn::LoadU(Full(), from + c * from_stride + r);
    if constexpr (kColumns == 2) hn::StoreInterleaved2(v[0], v[1], Full(), to);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(v[0], v[1], v[2], Full(), to);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], Full(), to);
  }
  return r;
}

// The reverse; returns the number of columns done.
template <int kRows>
int64_t Deinterleave(const float* from, float* to, int64_t to_stride, int64_t columns) {
  int64_t c = 0;
  for (; c + kLanes <= columns; c += kLanes, from += int64_t{kLanes} * kRows) {
    std::array<V, kRows> v;
    if constexpr (kRows == 2) hn::LoadInterleaved2(Full(), from, v[0], v[1]);
    if constexpr (kRows == 3) hn::LoadInterleaved3(Full(), from, v[0], v[1], v[2]);
    if constexpr (kRows == 4) hn::LoadInterleaved4(Full(), from, v[0], v[1], v[2], v[3]);
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) hn::StoreU(v[r], Full(), to + r * to_stride + c);
  }
  return c;
}

// Blocks of 4 × 4, up to the last multiple of 4 each way. Returns whether this target can.
bool TransposeBlocks([[maybe_unused]] const float* from, [[maybe_unused]] int64_t from_stride,
                     [[maybe_unused]] float* to, [[maybe_unused]] int64_t to_stride,
                     [[maybe_unused]] int64_t rows, [[maybe_unused]] int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> d;
  for (int64_t r = 0; r + 4 <= rows; r += 4) {
    for (int64_t c = 0; c + 4 <= columns; c += 4) {
      std::array<hn::Vec<decltype(d)>, 4> v;
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) v[i] =
          hn::LoadU(d, from + (c + i) * from_stride + r);
      // Two perfect shuffles of 16 elements transpose them.
      SKIFF_UNROLL for (int round = 0; round < 2; ++round) {
        v = {hn::InterleaveLower(d, v[0], v[2]), hn::InterleaveUpper(d, v[0], v[2]),
             hn::InterleaveLower(d, v[1], v[3]), hn::InterleaveUpper(d, v[1], v[3])};
      }
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) hn::StoreU(v[i], d, to + (r + i) * to_stride + c);
    }
  }
#endif
  return HWY_TARGET != HWY_SCALAR;
}

}  // namespace

void CopyRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
              int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) CopyRow(from + r * from_stride, to + r * to_stride, columns);
}

void Transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  int64_t rows_done = rows;
  int64_t columns_done = columns;
  if (columns >= 2 && columns <= 4 && to_stride == columns) {
    constexpr std::array kByColumns = {Interleave<2>, Interleave<3>, Interleave<4>};
    rows_done = kByColumns[columns - 2](from, from_stride, to, rows);
  } else if (rows >= 2 && rows <= 4 && from_stride == rows) {
    constexpr std::array kByRows = {Deinterleave<2>, Deinterleave<3>, Deinterleave<4>};
    columns_done = kByRows[rows - 2](from, to, to_stride, columns);
  } else if (TransposeBlocks(from, from_stride, to, to_stride, rows, columns)) {
    rows_done -= rows % 4;
    columns_done -= columns % 4;
  } else {
    rows_done = 0;
  }

  for (int64_t r = columns_done == columns ? rows_done : 0; r < rows; ++r) {
    for (int64_t c = r < rows_done ? columns_done : 0; c < columns; ++c) {
      to[r * to_stride + c] = from[c * from_stride + r];
    }
  }
}

void GatherRows(const float* from, std::span<const int64_t> sources, float* to, int64_t columns) {
  if (columns == 1) {
    for (const int64_t source : sources) *to++ = from[source];
    return;
  }
  for (const int64_t source : sources) {
    CopyRow(from + source * columns, to, columns);
    to += columns;
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(CopyRows);
HWY_EXPORT(Transpose);
HWY_EXPORT(GatherRows);

void CopyRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
              int64_t columns) {
  HWY_DYNAMIC_DISPATCH(CopyRows)(from, from_stride, to, to_stride, rows, columns);
}

void Transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Transpose)(from, from_stride, to, to_stride, rows, columns);
}

void GatherRows(const float* from, std::span<const int64_t> sources, float* to, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(GatherRows)(from, sources, to, columns);
}

}  // namespace skiff::ops::cpu
#endif
