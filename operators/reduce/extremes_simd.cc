#include "operators/reduce/extremes_simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/reduce/extremes_simd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// Returns integers in the order of the floats, which `sign` may reverse. Every NaN comes last, and
// the two zeros are equal.
HWY_INLINE auto Keys(V x, V sign) {
  const hn::RebindToSigned<Full> di;
  const auto size = hn::BitCast(di, hn::Abs(x));
  const auto negative = hn::BroadcastSignBit(hn::BitCast(di, hn::Xor(x, sign)));
  return hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(x)), hn::Set(di, INT32_MAX),
                        hn::Sub(hn::Xor(size, negative), negative));
}

// Keeps the first largest key that each lane has seen.
struct Best {
  using D = hn::RebindToSigned<Full>;

  HWY_INLINE void Consider(hn::Vec<D> key, int64_t position) {
    at = hn::IfThenElse(hn::Gt(key, keys), hn::Set(D(), static_cast<int32_t>(position)), at);
    keys = hn::Max(keys, key);
  }

  hn::Vec<D> keys, at;
};

HWY_INLINE Best Nothing() { return {hn::Set(Best::D(), INT32_MIN), hn::Zero(Best::D())}; }

}  // namespace

void FindExtremes(const float* x, AroundAxis lines, int64_t count, bool largest, int32_t* indices) {
  const Best::D di;
  const V sign = All(largest ? 0.0 : -0.0);
  if (lines.inner > 1) {
    ForEachVector(count, [&](auto access, int64_t column) SKIFF_LAMBDA {
      Best best = Nothing();
      for (int64_t j = 0; j < lines.size; ++j)
        best.Consider(Keys(access.Load(x + j * lines.inner + column), sign), j);
      const auto filled = static_cast<size_t>(std::min<int64_t>(kLanes, count - column));
      Part<Best::D>{filled}.Store(best.at, indices + column);
    });
    return;
  }
  // The lanes beyond a row hold the least of all values, and lose a tie by their position.
  const V least = hn::Xor(hn::Set(Full(), -INFINITY), sign);
  for (int64_t row = 0; row < count; ++row, x += lines.size) {
    Best best = Nothing();
    ForEachVector(lines.size, [&](auto access, int64_t j) SKIFF_LAMBDA {
      best.Consider(Keys(access.Select(access.Load(x + j), least), sign), j);
    });
    const auto winners = hn::IfThenElse(hn::Eq(best.keys, hn::MaxOfLanes(di, best.keys)),
                                        hn::Add(best.at, hn::Iota(di, 0)), hn::Set(di, INT32_MAX));
    indices[row] = hn::GetLane(hn::MinOfLanes(di, winners));
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(FindExtremes);

void FindExtremes(const float* x, AroundAxis lines, int64_t count, bool largest, int32_t* indices) {
  HWY_DYNAMIC_DISPATCH(FindExtremes)(x, lines, count, largest, indices);
}

}  // namespace skiff::ops::cpu
#endif
