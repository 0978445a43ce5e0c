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
HWY_INLINE void StoreLowerHalves(Words first, Words second, std::byte* to) {
#if HWY_TARGET == HWY_SCALAR
  const std::array halves = {static_cast<uint16_t>(first.raw), static_cast<uint16_t>(second.raw)};
  std::memcpy(to, halves.data(), sizeof(halves));
#else
  const hn::Repartition<uint16_t, Full> d16;
  const hn::Repartition<uint8_t, Full> d8;
  const auto halves = hn::ConcatEven(d16, hn::BitCast(d16, second), hn::BitCast(d16, first));
  hn::StoreU(hn::BitCast(d8, halves), d8, std::bit_cast<uint8_t*>(to));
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

  // Calls `function(elements, count, k)` for each stretch of a row that is dense in memory, where
  // `k` is its position in the piece.
  template <typename Function>
  HWY_INLINE void ForEachRun(const float* row, Function function) const {
    const int64_t* start = starts_;
    for (int64_t k = 0, skipped = skipped_; k < depth_; skipped = 0, ++start) {
      const int64_t count = std::min(run_ - skipped, depth_ - k);
      function(row + *start + skipped, count, k);
      k += count;
    }
  }

  // The same as `function(value, k)` for each element.
  template <typename Function>
  void ForEachElement(const float* row, Function function) const {
    ForEachRun(row, [&](const float* elements, int64_t count, int64_t k) {
      for (int64_t i = 0; i < count; ++i) function(elements[i], k + i);
    });
  }

 private:
  const int64_t* starts_;
  int64_t skipped_, run_, depth_;
};

// Calls `function(first, second, i)` with two vectors at a time. Zeros follow the last element.
template <typename Function>
HWY_INLINE void ForEachPairOfVectors(const float* x, int64_t count, Function function) {
  const Full d;
  int64_t i = 0;
  for (; i + int64_t{2} * kLanes <= count; i += int64_t{2} * kLanes)
    function(hn::LoadU(d, x + i), hn::LoadU(d, x + i + kLanes), i);
  const auto rest = static_cast<size_t>(count - i);
  if (rest > kLanes) {
    function(hn::LoadU(d, x + i), Part<Full>{rest - kLanes}.Load(x + i + kLanes), i);
  } else if (rest > 0) {
    function(Part<Full>{rest}.Load(x + i), hn::Zero(d), i);
  }
}

// One piece of some rows of a left matrix, as pairs of int16.
class QuantizedRows {
 public:
  static constexpr size_t kMaxRows = 64;

  QuantizedRows(std::span<const float* const> rows, const Piece& piece)
      : count_(rows.size()), pairs_(DivideUp(piece.depth(), 2)) {
    // An odd number of vectors spreads the rows over the cache's sets. The last store of a row may
    // reach into the next one.
    const int64_t stride = (DivideUp(pairs_, kLanes) | 1) * kLanes;
    for (size_t first = 0; first < count_; first += kGroup) {
      const auto group = rows.subspan(first, std::min(kGroup, count_ - first));
      const std::array<float, kGroup> factors = FindScales(group, piece, first);
      for (size_t i = 0; i < group.size(); ++i) {
        float* words = words_.data() + static_cast<int64_t>(first + i) * stride;
        starts_[first + i] = words;
        Round(group[i], piece, factors[i], std::bit_cast<std::byte*>(words));
      }
    }
  }

  LeftMatrix matrix() const { return {{starts_.data(), count_}, pairs_}; }
  // What each row must be multiplied by to undo its scaling.
  const float* scales() const { return scales_.data(); }
  // Bit i is set if row i has an infinity or a NaN. Its scale is then zero.
  uint64_t not_finite() const { return not_finite_; }

 private:
  // So many rows hide the latency of summing lanes, and stay in the L1 cache until they are
  // rounded.
  static constexpr size_t kGroup = 8;

  // Sets the scales of a group of rows, and returns their reciprocals.
  HWY_INLINE std::array<float, kGroup> FindScales(std::span<const float* const> group,
                                                  const Piece& piece, size_t first) {
    std::array<float, kGroup> energies;
    energies.fill(1);
    for (size_t i = 0; i < group.size(); ++i) energies[i] = Energy(group[i], piece);

    const Half d;
    std::array<float, kGroup> factors;
    bool all_usual = true;
    for (size_t i = 0; i < kGroup; i += hn::MaxLanes(d)) {
      const auto energy = hn::LoadU(d, energies.data() + i);
      const auto scale = hn::Mul(hn::Sqrt(energy), hn::Set(d, 1 / kRowNorm));
      hn::StoreU(scale, d, scales_.data() + first + i);
      hn::StoreU(hn::Div(hn::Set(d, 1.0f), scale), d, factors.data() + i);
      all_usual &= hn::AllTrue(d, hn::And(hn::Gt(energy, hn::Set(d, kMinEnergy)),
                                          hn::Lt(energy, hn::Set(d, kMaxEnergy))));
    }
    for (size_t i = 0; !all_usual && i < group.size(); ++i) {
      if (!(energies[i] > kMinEnergy && energies[i] < kMaxEnergy))
        factors[i] = FindUnusualScale(group[i], piece, first + i);
    }
    return factors;
  }

  // The sum of the squares. Between the two limits, it has lost nothing to the range of a float.
  static constexpr float kMinEnergy = 0x1p-80f;
  static constexpr float kMaxEnergy = 0x1p120f;
  HWY_INLINE static float Energy(const float* row, const Piece& piece) {
    auto even = hn::Zero(Full());
    auto odd = even;
    piece.ForEachRun(row, [&](const float* x, int64_t count, int64_t /*k*/) SKIFF_LAMBDA {
      ForEachPairOfVectors(x, count, [&](auto first, auto second, int64_t /*i*/) SKIFF_LAMBDA {
        even = hn::MulAdd(first, first, even);
        odd = hn::MulAdd(second, second, odd);
      });
    });
    return hn::GetLane(hn::SumOfLanes(Full(), hn::Add(even, odd)));
  }

  // For a row that is zero, tiny, huge or not finite. Only the first of those is common.
  HWY_NOINLINE float FindUnusualScale(const float* row, const Piece& piece, size_t index) {
    scales_[index] = 0;
    auto bits = hn::Zero(Full());
    piece.ForEachRun(row, [&](const float* x, int64_t count, int64_t /*k*/) SKIFF_LAMBDA {
      ForEachVector(count, [&](auto access, int64_t i)
                               SKIFF_LAMBDA { bits = hn::Or(bits, access.Load(x + i)); });
    });
    if (hn::AllTrue(Full(), hn::Eq(bits, hn::Zero(Full())))) return 0;

    double energy = 0;
    piece.ForEachElement(row, [&](double x, int64_t /*k*/) { energy += x * x; });
    if (!std::isfinite(energy)) {
      not_finite_ |= uint64_t{1} << index;
      return 0;
    }
    const double scale =
        std::max<double>(std::sqrt(energy) / kRowNorm, std::numeric_limits<float>::min());
    scales_[index] = static_cast<float>(scale);
    return static_cast<float>(1 / scale);
  }

  HWY_INLINE static void Round(const float* row, const Piece& piece, float factor, std::byte* to) {
    const auto by = hn::Set(Full(), factor);
    piece.ForEachRun(row, [&](const float* x, int64_t count, int64_t k) SKIFF_LAMBDA {
      ForEachPairOfVectors(x, count, [&](auto first, auto second, int64_t i) SKIFF_LAMBDA {
        StoreLowerHalves(RoundScaled(first, by), RoundScaled(second, by), to + 2 * (k + i));
      });
    });
  }

  size_t count_;
  int64_t pairs_;
  uint64_t not_finite_ = 0;
  // These three are unset beyond `count_` rows.
  std::array<const float*, kMaxRows> starts_;
  std::array<float, kMaxRows> scales_;
  alignas(64) std::array<float, kMaxRows*(Int16Pieces::kMaxDepth / 2 + kLanes) + kLanes> words_;
};

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
