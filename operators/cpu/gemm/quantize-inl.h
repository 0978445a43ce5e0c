// Scaling and rounding the operands of the int16 kernel. It is compiled once for each instruction
// set, so its guard toggles.

#if defined(SKIFF_OPERATORS_CPU_GEMM_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SKIFF_OPERATORS_CPU_GEMM_QUANTIZE_INL_H
#undef SKIFF_OPERATORS_CPU_GEMM_QUANTIZE_INL_H
#else
#define SKIFF_OPERATORS_CPU_GEMM_QUANTIZE_INL_H
#endif

#include <cmath>
#include <limits>

#include "operators/cpu/gemm/i16.h"
#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

// The norms after scaling. A column has the larger one, because there is time to find its largest
// element, which must fit in an int16 too.
inline constexpr float kRowNorm = 32'700;
inline constexpr float kColumnNorm = 65'400;
// Rounding adds up to √depth / 2 to a norm. The rest is for the error in computing it.
inline constexpr double kNormSlack = 16;
static_assert(Int16Pieces::kMaxDepth <= 4 * (kNormSlack - 4) * (kNormSlack - 4));
static_assert((kRowNorm + kNormSlack) * (kColumnNorm + kNormSlack) < INT32_MAX);

// Returns words whose lower halves are x × factor, rounded to an int16. Near 1.5 × 2²³ the floats
// are the integers, so adding that number does the rounding.
HWY_INLINE auto RoundScaled(hn::Vec<Full> x, hn::Vec<Full> factor) {
  return hn::BitCast(hn::RebindToUnsigned<Full>(),
                     hn::MulAdd(x, factor, hn::Set(Full(), 0x1.8p23f)));
}

// Stores the lower halves of `first`, and then those of `second`.
template <typename Words>
HWY_INLINE void StoreLowerHalves(Words first, Words second, uint8_t* to) {
#if HWY_TARGET == HWY_SCALAR
  const std::array halves = {static_cast<uint16_t>(first.raw), static_cast<uint16_t>(second.raw)};
  std::memcpy(to, halves.data(), sizeof(halves));
#else
  const hn::Repartition<uint16_t, Full> d16;
  const hn::Repartition<uint8_t, Full> d8;
  const auto halves = hn::ConcatEven(d16, hn::BitCast(d16, second), hn::BitCast(d16, first));
  hn::StoreU(hn::BitCast(d8, halves), d8, to);
#endif
}

// See `QuantizePanel`. This takes one vector of columns.
template <typename Access>
HWY_INLINE bool QuantizeColumns(Access access, const float* panel, int64_t depth, int64_t width,
                                float* packed) {
  const Full d;
  // Beyond these, a scale would overflow or underflow. Tiny columns round to fewer bits.
  const auto tiny = hn::Set(d, 0x1p-100f);
  const auto huge = hn::Set(d, 0x1p100f);
  auto largest = tiny;
  for (int64_t k = 0; k < depth; ++k) {
    const auto size = hn::Abs(access.Load(panel + k * width));
    if (!hn::AllTrue(d, hn::Lt(size, huge))) return false;
    largest = hn::Max(largest, size);
  }
  const auto to_unit = hn::Div(hn::Set(d, 1.0f), largest);
  auto energy = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k) {
    const auto unit = hn::Mul(access.Load(panel + k * width), to_unit);
    energy = hn::MulAdd(unit, unit, energy);
  }
  const auto peak = hn::Div(hn::Set(d, kColumnNorm), hn::Sqrt(energy));
  const auto factor = hn::Mul(hn::Min(peak, hn::Set(d, INT16_MAX)), to_unit);
  access.Store(hn::Div(hn::Set(d, 1.0f), factor), packed);

  const auto lower_half = hn::Set(hn::RebindToUnsigned<Full>(), UINT16_MAX);
  for (int64_t k = 0; k < depth; k += 2) {
    const auto even = RoundScaled(access.Load(panel + k * width), factor);
    const auto odd =
        RoundScaled(k + 1 < depth ? access.Load(panel + (k + 1) * width) : hn::Zero(d), factor);
    access.Store(hn::BitCast(d, hn::Or(hn::And(even, lower_half), hn::ShiftLeft<16>(odd))),
                 packed + (1 + k / 2) * width);
  }
  return true;
}

// An interval of the depth of a left matrix.
class Piece {
 public:
  Piece(const LeftMatrix& left, Interval depth)
      : starts_(left.run_starts.data() + depth.begin / left.run),
        skipped_(depth.begin % left.run),
        run_(left.run),
        depth_(depth.size()) {}

  int64_t depth() const { return depth_; }

  // Calls `function(start, count, k)` for each stretch of a row that is dense in memory, where
  // `start` counts from the row's pointer, and `k` is its position in the piece.
  template <typename Function>
  HWY_INLINE void ForEachRun(Function function) const {
    const int64_t* start = starts_;
    for (int64_t k = 0, skipped = skipped_; k < depth_; skipped = 0, ++start) {
      const int64_t count = std::min(run_ - skipped, depth_ - k);
      function(*start + skipped, count, k);
      k += count;
    }
  }

  // The same as `function(value, k)` for each element.
  template <typename Function>
  void ForEachElement(const float* row, Function function) const {
    ForEachRun([&](int64_t start, int64_t count, int64_t k) {
      for (int64_t i = 0; i < count; ++i) function(row[start + i], k + i);
    });
  }

 private:
  const int64_t* starts_;
  int64_t skipped_, run_, depth_;
};

// An access that loads zeros.
struct Absent {
  HWY_INLINE static hn::Vec<Full> Load(const float* /*from*/) { return hn::Zero(Full()); }
};

// Calls `function(first, second, i)` with the accesses to two neighbouring vectors at a time.
template <typename Function>
HWY_INLINE void ForEachPairOfVectors(int64_t count, Function function) {
  int64_t i = 0;
  for (; i + int64_t{2} * kLanes <= count; i += int64_t{2} * kLanes)
    function(Whole<Full>(), Whole<Full>(), i);
  const auto rest = static_cast<size_t>(count - i);
  if (rest > kLanes) {
    function(Whole<Full>(), Part<Full>{rest - kLanes}, i);
  } else if (rest > 0) {
    function(Part<Full>{rest}, Absent(), i);
  }
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void StoreSumsOfLanes(const std::array<hn::Vec<Full>, 4>& v, float* to) {
  for (const auto& one : v) *to++ = hn::GetLane(one);
}
#else
template <typename V>
HWY_INLINE auto AddBlocks(V v) {
  if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 4) {
    return v;
  } else {
    const hn::Half<hn::DFromV<V> > half;
    return AddBlocks(hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

// Sums the lanes of each of four vectors, in the same order for all.
HWY_INLINE void StoreSumsOfLanes(const std::array<hn::Vec<Full>, 4>& v, float* to) {
  const auto fold = [](auto a, auto b) SKIFF_LAMBDA {
    return hn::Add(hn::InterleaveLower(Full(), a, b), hn::InterleaveUpper(Full(), a, b));
  };
  hn::StoreU(AddBlocks(fold(fold(v[0], v[2]), fold(v[1], v[3]))), hn::FixedTag<float, 4>(), to);
}
#endif

// Rounds one piece of some rows of a left matrix to pairs of int16. A row's last store may reach up
// to a vector beyond it.
class RowRounder {
 public:
  RowRounder(const Piece& piece, const RoundedRows& to) : piece_(piece), to_(to) {}

  // Bit i of the result is set if row i has an infinity or a NaN. Its scale is then zero. Up to
  // three rows after the last are written too, to make a multiple of four.
  HWY_INLINE uint64_t Round(std::span<const float* const> rows) {
    for (size_t first = 0; first < rows.size(); first += kGroup) {
      const size_t size = std::min(kGroup, rows.size() - first);
      std::array<const float*, kGroup> group;
      const float* const* from = &rows[first];
      if (size % kFour != 0) {
        for (size_t i = 0; i < kGroup; ++i) group[i] = from[std::min(i, size - 1)];
        from = group.data();
      }
      std::array<float, kGroup> factors;
      for (size_t i = 0; i < size; i += kFour) Measure(from + i, &factors[i]);
      for (size_t i = 0; i < size; i += kFour) FindScales(from + i, first + i, &factors[i]);
      for (size_t i = 0; i < size; i += kFour) Scale(from + i, &factors[i], first + i);
    }
    return not_finite_;
  }

 private:
  // Rows take each step four at a time. A group hides the latency of finding the scales, and stays
  // in the L1 cache until it is rounded.
  static constexpr size_t kFour = 4;
  static constexpr size_t kGroup = 16;

  // Writes each row's energy, which is the sum of its squares.
  HWY_INLINE void Measure(const float* const* rows, float* energies) const {
    std::array<hn::Vec<Full>, kFour> even;
    SKIFF_UNROLL for (auto& sum : even) sum = hn::Zero(Full());
    auto odd = even;
    piece_.ForEachRun([&](int64_t start, int64_t count, int64_t /*k*/) SKIFF_LAMBDA {
      ForEachPairOfVectors(count, [&](auto first, auto second, int64_t i) SKIFF_LAMBDA {
        SKIFF_UNROLL for (size_t r = 0; r < kFour; ++r) {
          const auto a = first.Load(rows[r] + start + i);
          const auto b = second.Load(rows[r] + start + i + kLanes);
          even[r] = hn::MulAdd(a, a, even[r]);
          odd[r] = hn::MulAdd(b, b, odd[r]);
        }
      });
    });
    SKIFF_UNROLL for (size_t r = 0; r < kFour; ++r) even[r] = hn::Add(even[r], odd[r]);
    StoreSumsOfLanes(even, energies);
  }

  // Sets the rows' scales, and replaces their energies with the reciprocals of those.
  HWY_INLINE void FindScales(const float* const* rows, size_t first, float* factors) {
    // Between these, an energy has lost nothing to the range of a float.
    constexpr float kMinEnergy = 0x1p-80f;
    constexpr float kMaxEnergy = 0x1p120f;
    const hn::CappedTag<float, kFour> d;
    for (size_t i = 0; i < kFour; i += hn::MaxLanes(d)) {
      const auto energy = hn::LoadU(d, factors + i);
      const auto scale = hn::Mul(hn::Sqrt(energy), hn::Set(d, 1 / kRowNorm));
      const auto is_usual =
          hn::And(hn::Gt(energy, hn::Set(d, kMinEnergy)), hn::Lt(energy, hn::Set(d, kMaxEnergy)));
      std::array<float, hn::MaxLanes(d)> scales;
      hn::StoreU(scale, d, scales.data());
      SKIFF_UNROLL for (size_t r = 0; r < scales.size(); ++r) ScaleOf(first + i + r) = scales[r];
      hn::StoreU(hn::IfThenElseZero(is_usual, hn::Div(hn::Set(d, 1.0f), scale)), d, factors + i);
      if (hn::AllTrue(d, is_usual)) continue;
      for (size_t r = i; r < i + hn::MaxLanes(d); ++r) {
        if (factors[r] == 0) factors[r] = FindUnusualScale(rows[r], first + r);
      }
    }
  }

  // For a row that is zero, tiny, huge or not finite. Only the first of those is common.
  HWY_NOINLINE float FindUnusualScale(const float* row, size_t index) {
    ScaleOf(index) = 0;
    auto bits = hn::Zero(Full());
    piece_.ForEachRun([&](int64_t start, int64_t count, int64_t /*k*/) SKIFF_LAMBDA {
      ForEachVector(count, [&](auto access, int64_t i)
                               SKIFF_LAMBDA { bits = hn::Or(bits, access.Load(row + start + i)); });
    });
    if (hn::AllTrue(Full(), hn::Eq(bits, hn::Zero(Full())))) return 0;

    double energy = 0;
    piece_.ForEachElement(row, [&](double x, int64_t /*k*/) { energy += x * x; });
    if (!std::isfinite(energy)) {
      not_finite_ |= uint64_t{1} << index;
      return 0;
    }
    const double scale =
        std::max<double>(std::sqrt(energy) / kRowNorm, std::numeric_limits<float>::min());
    ScaleOf(index) = static_cast<float>(scale);
    return static_cast<float>(1 / scale);
  }

  HWY_INLINE void Scale(const float* const* rows, const float* factors, size_t index) {
    // Copies, which the stores cannot alias.
    std::array<const float*, kFour> from;
    std::array<uint8_t*, kFour> to;
    std::array<hn::Vec<Full>, kFour> by;
    SKIFF_UNROLL for (size_t r = 0; r < kFour; ++r) {
      from[r] = rows[r];
      to[r] = reinterpret_cast<uint8_t*>(to_.words + static_cast<int64_t>(index + r) * to_.stride);
      by[r] = hn::Set(Full(), factors[r]);
    }
    Piece(piece_).ForEachRun([&](int64_t start, int64_t count, int64_t k) SKIFF_LAMBDA {
      ForEachPairOfVectors(count, [&](auto first, auto second, int64_t i) SKIFF_LAMBDA {
        SKIFF_UNROLL for (size_t r = 0; r < kFour; ++r) {
          StoreLowerHalves(RoundScaled(first.Load(from[r] + start + i), by[r]),
                           RoundScaled(second.Load(from[r] + start + i + kLanes), by[r]),
                           to[r] + 2 * (k + i));
        }
      });
    });
  }

  float& ScaleOf(size_t row) const {
    return to_.scales[static_cast<int64_t>(row) * to_.scale_stride];
  }

  Piece piece_;
  RoundedRows to_;
  uint64_t not_finite_ = 0;
};

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
