#include "operators/cpu/levels.h"

#include "operators/cpu/gemm/i8.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/levels.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// Returns what has the level of x as its nearest integer, if a tie goes to the even one.
HWY_INLINE hn::Vec<Full> NearLevel(const Levels& levels, hn::Vec<Full> x) {
  const auto exact = Bound(hn::Mul(x, All(levels.factor)), All(levels.lowest), All(levels.highest));
  if (levels.ties_to_even) return exact;
  // Adding a half would carry the float just below it up to 1. Adding that float does not.
  return hn::Trunc(hn::Add(exact, hn::CopySignToAbs(All(0x1.fffffep-2), exact)));
}

template <typename T>
HWY_INLINE bool StoreLevelsAs(const Levels levels, float offset, const LevelRows rows) {
  const hn::Rebind<T, Full> narrow;
  auto is_number = hn::Eq(All(0), All(0));
  const auto convert = [&](hn::Vec<Full> x) SKIFF_LAMBDA {
    is_number = hn::And(is_number, hn::Eq(x, x));
    // Near 1.5 × 2²³ the floats are the integers, so this rounds, and the lowest bits are the
    // result.
    const auto shifted = hn::Add(NearLevel(levels, x), All(0x1.8p23 + offset));
    return hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<Full>(), shifted));
  };
  const T* end = reinterpret_cast<T*>(rows.words + rows.rows * rows.words_per_row);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* from = rows.x + row * rows.length;
    T* to = reinterpret_cast<T*>(rows.words + row * rows.words_per_row);
    int64_t i = 0;
    for (; i + kLanes <= rows.length; i += kLanes)
      hn::StoreU(convert(hn::LoadU(Full(), from + i)), narrow, to + i);
    if (i == rows.length) continue;
    const auto rest = static_cast<size_t>(rows.length - i);
    const auto last = convert(Part<Full>{rest}.Load(from + i));
    if (end - (to + i) >= kLanes) {  // The next rows overwrite what is stored too much.
      hn::StoreU(last, narrow, to + i);
    } else {
      std::array<T, kLanes> lanes;
      hn::StoreU(last, narrow, lanes.data());
      std::memcpy(to + i, lanes.data(), rest % kLanes * sizeof(T));
    }
  }
  return hn::AllTrue(Full(), is_number);
}

}  // namespace

void RoundToLevels(const Levels& given, float step, const float* x, float* out, int64_t count) {
  const Levels levels = given;  // a copy, which the stores cannot alias
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    access.Store(hn::Mul(hn::Round(NearLevel(levels, access.Load(x + i))), All(step)), out + i);
  });
}

bool StoreLevels(const Levels& levels, const LevelRows& rows) {
  const Int8Format format = CurrentInt8Format();
  const auto offset = static_cast<float>(format.offset());
  return format.has_bytes ? StoreLevelsAs<uint8_t>(levels, offset, rows)
                          : StoreLevelsAs<uint16_t>(levels, offset, rows);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(RoundToLevels);
HWY_EXPORT(StoreLevels);

void RoundToLevels(const Levels& levels, float step, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(RoundToLevels)(levels, step, x, out, count);
}

bool StoreLevels(const Levels& levels, const LevelRows& rows) {
  return HWY_DYNAMIC_DISPATCH(StoreLevels)(levels, rows);
}

}  // namespace skiff::ops::cpu
#endif
