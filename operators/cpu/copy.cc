#include "operators/cpu/copy.h"

#include <cstring>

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

// The next three functions are kinds of transposition. This one interleaves a few long source rows
// into a dense target.
template <int kColumns>
void Interleave(const float* from, int64_t from_stride, float* to, int64_t rows) {
  ForEachPiece(rows, kLanes, [&](int64_t r) SKIFF_LAMBDA {
    std::array<V, kColumns> v;
    SKIFF_UNROLL for (int c = 0; c < kColumns; ++c) {
      v[c] = hn::LoadU(Full(), from + c * from_stride + r);
    }
    float* woven = to + r * kColumns;
    if constexpr (kColumns == 2) hn::StoreInterleaved2(v[0], v[1], Full(), woven);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(v[0], v[1], v[2], Full(), woven);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], Full(), woven);
  });
}

// The inverse of `Interleave`.
template <int kRows>
void Deinterleave(const float* from, float* to, int64_t to_stride, int64_t columns) {
  ForEachPiece(columns, kLanes, [&](int64_t c) SKIFF_LAMBDA {
    std::array<V, kRows> v;
    const float* woven = from + c * kRows;
    if constexpr (kRows == 2) hn::LoadInterleaved2(Full(), woven, v[0], v[1]);
    if constexpr (kRows == 3) hn::LoadInterleaved3(Full(), woven, v[0], v[1], v[2]);
    if constexpr (kRows == 4) hn::LoadInterleaved4(Full(), woven, v[0], v[1], v[2], v[3]);
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) hn::StoreU(v[r], Full(), to + r * to_stride + c);
  });
}

#if HWY_TARGET != HWY_SCALAR
// Loads four floats from each of several rows that are `stride` apart into one vector.
template <typename D>
HWY_INLINE hn::Vec<D> LoadFours(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    return hn::Combine(d, hn::LoadU(hn::Half<D>(), from + stride), hn::LoadU(hn::Half<D>(), from));
  }
}

// Transposes blocks of 4 × 4, as many at a time as a vector of D holds.
template <typename D>
void TransposeBlocks(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  const D d;
  ForEachPiece(rows, 4, [&](int64_t r) SKIFF_LAMBDA {
    ForEachPiece(columns, hn::MaxLanes(d), [&](int64_t c) SKIFF_LAMBDA {
      std::array<hn::Vec<D>, 4> v;
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        v[i] = LoadFours(d, from + (c + i) * from_stride + r, 4 * from_stride);
      }
      // Two perfect shuffles of 16 elements transpose them.
      SKIFF_UNROLL for (int round = 0; round < 2; ++round) {
        v = {hn::InterleaveLower(d, v[0], v[2]), hn::InterleaveUpper(d, v[0], v[2]),
             hn::InterleaveLower(d, v[1], v[3]), hn::InterleaveUpper(d, v[1], v[3])};
      }
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) hn::StoreU(v[i], d, to + (r + i) * to_stride + c);
    });
  });
}
#endif

}  // namespace

void CopyRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
              int64_t columns) {
  if (columns == 2) {  // as in upsampling one channel
    for (int64_t r = 0; r < rows; ++r)
      std::memcpy(to + r * to_stride, from + r * from_stride, 2 * sizeof(float));
    return;
  }
  for (int64_t r = 0; r < rows; ++r) CopyRow(from + r * from_stride, to + r * to_stride, columns);
}

void Transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  if (columns >= 2 && columns <= 4 && to_stride == columns && rows >= kLanes) {
    static constexpr std::array kByColumns = {Interleave<2>, Interleave<3>, Interleave<4>};
    kByColumns[columns - 2](from, from_stride, to, rows);
  } else if (rows >= 2 && rows <= 4 && from_stride == rows && columns >= kLanes) {
    static constexpr std::array kByRows = {Deinterleave<2>, Deinterleave<3>, Deinterleave<4>};
    kByRows[rows - 2](from, to, to_stride, columns);
#if HWY_TARGET != HWY_SCALAR
  } else if (rows >= 4 && columns >= 4) {
    using Quarter = hn::FixedTag<float, 4>;
    const bool is_wide = columns >= int64_t{hn::MaxLanes(Half())};
    // NOLINTNEXTLINE(misc-redundant-expression): the two are alike where vectors are narrow
    const auto transpose = is_wide ? TransposeBlocks<Half> : TransposeBlocks<Quarter>;
    transpose(from, from_stride, to, to_stride, rows, columns);
#endif
  } else {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) to[r * to_stride + c] = from[c * from_stride + r];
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
