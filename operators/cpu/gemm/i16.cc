#include "operators/cpu/gemm/i16.h"

#include <algorithm>
#include <bit>

#include "operators/cpu/denormals.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/instruction_sets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/i16.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/gemm/quantize-inl.h"
#include "operators/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// Each lane of `left` and `right` is a pair of int16. This adds their two products to its sum.
struct PlainDot {
  template <typename V>
  HWY_INLINE static V MulAdd(V left, V right, V sums) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
    const hn::DFromV<V> d;
    const hn::Repartition<int16_t, decltype(d)> d16;
    V unused = sums;  // On x86 this is pmaddwd and an addition, which keep the lanes in order.
    return hn::ReorderWidenMulAccumulate(d, hn::BitCast(d16, left), hn::BitCast(d16, right), sums,
                                         unused);
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
    // Every lane of `left` is the same. The rows of a tile share the unzipping.
    const int16x8_t a = vreinterpretq_s16_s32(left.raw);
    const int16x8_t b = vreinterpretq_s16_s32(right.raw);
    const int32x4_t half = vmlal_laneq_s16(sums.raw, vget_low_s16(vuzp1q_s16(b, b)), a, 0);
    return V(vmlal_laneq_s16(half, vget_low_s16(vuzp2q_s16(b, b)), a, 1));
#else
    const auto lower = [](V v) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(v)); };
    const auto upper = [](V v) { return hn::ShiftRight<16>(v); };
    return hn::Add(sums,
                   hn::Add(hn::Mul(lower(left), lower(right)), hn::Mul(upper(left), upper(right))));
#endif
  }
};

// The same in one instruction. It is assembly, because its intrinsic could only be inlined into
// tiles that were compiled for a target of their own.
#if HWY_TARGET == HWY_AVX3
bool UsesVnni() { return UsesAvx512Vnni(); }
struct VnniDot {
  template <typename V>
  HWY_INLINE static V MulAdd(V left, V right, V sums) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
    return sums;
  }
};
#elif HWY_TARGET == HWY_AVX2
bool UsesVnni() { return UsesAvxVnni(); }
struct VnniDot {
  template <typename V>
  HWY_INLINE static V MulAdd(V left, V right, V sums) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
    return sums;
  }
};
#else
bool UsesVnni() { return false; }
using VnniDot = PlainDot;
#endif

template <typename Dot>
struct Int16Kernel : Dot {
  using Sum = int32_t;

  template <typename D>
  HWY_INLINE static auto Start(D /*d*/, const float* /*bias*/) {
    return hn::Zero(hn::RebindToSigned<D>());
  }
  template <typename D, typename V>
  HWY_INLINE hn::Vec<D> Result(D d, V sums, int64_t row, int64_t column, const float* bias) const {
    const auto unscaled = hn::Mul(hn::ConvertTo(d, sums), hn::LoadU(d, column_scales + column));
    return hn::MulAdd(unscaled, hn::Set(d, row_scales[row]), hn::LoadU(d, bias));
  }

  const float *row_scales, *column_scales;
};

template <typename Dot>
void MultiplyPanels(const LeftMatrix& left, const float* row_scales, const RightMatrix& right,
                    const Destination& out) {
  for (const Panel& panel : right.panels) {
    const float* scales = right.data + panel.offset;
    const Int16Kernel<Dot> kernel{{}, row_scales, scales};
    MultiplyAnyPanel<Int16Kernel<Dot>>({kernel, left, scales + panel.width(), right, panel, out});
  }
}

HWY_NOINLINE uint64_t RoundPiece(std::span<const float* const> rows, const Piece& piece,
                                 const RoundedRows& to) {
  return RowRounder(piece, to).Round(rows);
}

// Adds the products of a row's infinities and NaNs, next to which its other products do not count.
void AddNonFinite(const float* row, const Piece& piece, const RightMatrix& right, float* out) {
  bool met_nan = false;
  piece.ForEachElement(row, [&](float x, int64_t k) {
    if (met_nan || std::isfinite(x)) return;
    met_nan = std::isnan(x);
    for (const Panel& panel : right.panels) {
      const float* pairs = right.data + panel.offset + (1 + k / 2) * panel.width();
      for (int64_t i = 0; i < panel.columns; ++i) {
        const auto pair = std::bit_cast<std::array<int16_t, 2>>(pairs[i]);
        out[panel.first + i] += x * static_cast<float>(pair[static_cast<size_t>(k % 2)]);
      }
    }
  });
}

}  // namespace

void RoundRows(const LeftMatrix& left, const RoundedRows& to) {
  RoundPiece(left.rows, Piece(left, {0, left.depth()}), to);
}

void MultiplyRounded(const LeftMatrix& rounded, const float* scales, const RightMatrix& right,
                     const Destination& out) {
  auto multiply = MultiplyPanels<PlainDot>;
  if (UsesVnni()) multiply = MultiplyPanels<VnniDot>;
  multiply(rounded, scales, right, out);
  const Interval columns = ColumnsOf(right.panels);
  FinishActivation(out.activation, out.data + columns.begin, out.stride, std::ssize(rounded.rows),
                   columns.size());
}

void MultiplyPiece(std::span<const float* const> rows, const Piece& piece, const RightMatrix& right,
                   Destination out) {
  constexpr size_t kRows = RoundedRows::kMaxRows;
  alignas(64) std::array<float, kRows*(Int16Pieces::kMaxDepth / 2 + kLanes)> words;
  std::array<float, kRows> scales;
  std::array<const float*, kRows> starts;
  const int64_t pairs = DivideUp(piece.depth(), 2);
  // An odd number of vectors spreads the rows over the cache's sets.
  const int64_t stride = ((DivideUp(pairs, kLanes) + 1) | 1) * kLanes;
  for (size_t i = 0; i < rows.size(); ++i) starts[i] = &words[i * static_cast<size_t>(stride)];
  const uint64_t not_finite = RoundPiece(rows, piece, {words.data(), stride, scales.data()});

  const Activation activation = out.activation;
  if (not_finite != 0) out.activation = {};
  HWY_NAMESPACE::MultiplyRounded({{starts.data(), rows.size()}, pairs}, scales.data(), right, out);
  const Interval columns = ColumnsOf(right.panels);
  for (size_t i = 0; not_finite != 0 && i < rows.size(); ++i, out.data += out.stride) {
    if ((not_finite >> i & 1) != 0) AddNonFinite(rows[i], piece, right, out.data);
    cpu::Activate(activation, out.data + columns.begin, out.data + columns.begin, columns.size());
  }
}

void MultiplyInt16(const LeftMatrix& left, const RightMatrix& right, int64_t piece_size,
                   const Destination& out) {
  const Int16Pieces pieces(left.depth());
  for (size_t first = 0; first < left.rows.size(); first += RoundedRows::kMaxRows) {
    const auto rows =
        left.rows.subspan(first, std::min(RoundedRows::kMaxRows, left.rows.size() - first));
    const Destination part = out.From(static_cast<int64_t>(first) * out.stride);
    for (int64_t i = 0; i < pieces.count; ++i) {
      const Interval depth = Interval{i * pieces.depth, (i + 1) * pieces.depth}.Clip(left.depth());
      MultiplyPiece(rows, Piece(left, depth),
                    {right.data + i * piece_size, right.panels, right.is_cached, right.upcoming},
                    part.ForTerms(depth, left.depth()));
    }
  }
}

bool QuantizePanel(const float* panel, int64_t depth, int64_t width, float* packed) {
  bool has_scales = true;
  ForEachVector(width, [&](auto access, int64_t i) SKIFF_LAMBDA {
    has_scales &= QuantizeColumns(access, panel + i, depth, width, packed + i);
  });
  return has_scales;
}

bool Int16Pays(int64_t depth, int64_t columns) {
  // A matrix of this size comes from beyond the L2 cache, so halving it saves time on any CPU.
  constexpr int64_t kLargeMatrix = 256 << 10;
  if (depth * columns >= kLargeMatrix) return true;

  // The rest estimates the time for one row, with a float32 multiply-add of vectors as the unit.
  // pmaddwd and its addition take two of the two ports for 512 bits, but of three for fewer.
  constexpr bool kHasThreePorts = HWY_ARCH_X86 && kLanes > 1 && kLanes < 16;
  const double multiply = UsesVnni() ? 0.5 : (kHasThreePorts ? 0.65 : 1);
  constexpr double kRoundVector = 4;
  constexpr double kFindScale = 16;
  constexpr double kRescaleVector = 3;
  const auto length = static_cast<double>(depth);
  const auto vectors = static_cast<double>(DivideUp(columns, kLanes));
  return (multiply * length + kRescaleVector) * vectors + kRoundVector * length / kLanes +
             kFindScale <
         length * vectors;
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Int16Pays);
HWY_EXPORT(QuantizePanel);
HWY_EXPORT(RoundRows);
HWY_EXPORT(MultiplyRounded);
HWY_EXPORT(MultiplyInt16);

bool Int16Pays(int64_t depth, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(Int16Pays)(depth, columns);
}

bool QuantizePanel(const float* panel, int64_t depth, int64_t width, float* packed) {
  [[maybe_unused]] const DenormalsAsZero flush;
  return HWY_DYNAMIC_DISPATCH(QuantizePanel)(panel, depth, width, packed);
}

void RoundRows(const LeftMatrix& left, const RoundedRows& to) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(RoundRows)(left, to);
}

void MultiplyRounded(const LeftMatrix& rounded, const float* scales, const RightMatrix& right,
                     const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(MultiplyRounded)(rounded, scales, right, out);
}

void MultiplyInt16(const LeftMatrix& left, const RightMatrix& right, int64_t piece_size,
                   const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(MultiplyInt16)(left, right, piece_size, out);
}

}  // namespace skiff::ops::cpu
#endif
