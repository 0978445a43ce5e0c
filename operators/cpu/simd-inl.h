// Helpers for the Highway kernels. Like them, this file is compiled once for each instruction set,
// so it has Highway's toggling include guard.

#if defined(SKIFF_OPERATORS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SKIFF_OPERATORS_CPU_SIMD_INL_H
#undef SKIFF_OPERATORS_CPU_SIMD_INL_H
#else
#define SKIFF_OPERATORS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "operators/common/activation.h"

// Put this before a loop with a constant count, so that the arrays it indexes can stay in
// registers.
#define SKIFF_UNROLL _Pragma("GCC unroll 32")
// Put this after a lambda's parameters, to inline it and compile it for the current target.
#define SKIFF_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Full = hn::ScalableTag<float>;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Full()));

// Networks have many layers of 8, 24 or 40 channels, where 16 lanes would run half empty.
inline constexpr bool kHasHalf = kLanes >= 16;
using Half = hn::CappedTag<float, 8>;

inline constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;

// Loads and stores whole vectors.
template <typename D>
struct Whole {
  using Tag = D;
  using T = hn::TFromD<D>;

  HWY_INLINE hn::Vec<D> Load(const T* from) const { return hn::LoadU(D(), from); }
  HWY_INLINE void Store(hn::Vec<D> v, T* to) const { hn::StoreU(v, D(), to); }
  // Returns `v` in the active lanes, and `fill` in the others.
  HWY_INLINE hn::Vec<D> Select(hn::Vec<D> v, hn::Vec<D> /*fill*/) const { return v; }
};

// These two load and store a partial vector in pieces of a half, a quarter and so on. Going through
// a buffer would stall the load until the narrow stores before it have finished.
template <typename D>
HWY_INLINE hn::Vec<D> LoadFirst(D d, [[maybe_unused]] const hn::TFromD<D>* from,
                                [[maybe_unused]] size_t count) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    const size_t taken = count & hn::MaxLanes(half);
    const auto rest = LoadFirst(half, from + taken, count);
    return taken > 0 ? hn::Combine(d, rest, hn::LoadU(half, from))
                     : hn::Combine(d, hn::Zero(half), rest);
  }
#endif
  return hn::Zero(d);
}

template <typename D>
HWY_INLINE void StoreFirst(D /*d*/, [[maybe_unused]] hn::Vec<D> v,
                           [[maybe_unused]] hn::TFromD<D>* to, [[maybe_unused]] size_t count) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if ((count & hn::MaxLanes(half)) != 0) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, v);
      to += hn::MaxLanes(half);
    }
    StoreFirst(half, rest, to, count);
  }
#endif
}

// The same as `Whole` for the first `count` lanes alone. The others load as zero, and memory beyond
// the count is never touched.
template <typename D>
struct Part {
  using Tag = D;
  using T = hn::TFromD<D>;

  HWY_INLINE hn::Vec<D> Load(const T* from) const {
    if (!HWY_MEM_OPS_MIGHT_FAULT && kLanes >= 16) {
      return hn::MaskedLoad(hn::FirstN(D(), count), D(), from);
    }
    return count == hn::Lanes(D()) ? hn::LoadU(D(), from) : LoadFirst(D(), from, count);
  }

  // AVX2 has a masked store too, but it takes tens of cycles on AMD's cores.
  HWY_INLINE void Store(hn::Vec<D> v, T* to) const {
    if (!HWY_MEM_OPS_MIGHT_FAULT && kLanes >= 16) {
      hn::BlendedStore(v, hn::FirstN(D(), count), D(), to);
    } else if (count == hn::Lanes(D())) {
      hn::StoreU(v, D(), to);
    } else {
      StoreFirst(D(), v, to, count);
    }
  }

  HWY_INLINE hn::Vec<D> Select(hn::Vec<D> v, hn::Vec<D> fill) const {
    return hn::IfThenElse(hn::FirstN(D(), count), v, fill);
  }

  size_t count;
};

// Calls `function(access, i)` for each vector of [0, count): a `Whole`, then perhaps one `Part`.
template <typename D = Full, typename Function>
HWY_INLINE void ForEachVector(int64_t count, Function function) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) function(Whole<D>(), i);
  if (i < count) function(Part<D>{static_cast<size_t>(count - i)}, i);
}

// Calls `function(first)` for pieces of `size` that cover [0, count), where count >= size. The last
// piece may overlap the one before it.
template <typename Function>
HWY_INLINE void ForEachPiece(int64_t count, int64_t size, Function function) {
  for (int64_t next = 0; next < count; next += size) function(std::min(next, count - size));
}

// Given a NaN, x86's Max and Min return their second argument. Other targets may return the number.
inline constexpr bool kMaxReturnsSecond = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;

// These two clamp on one side, and propagate NaN.
template <typename V>
HWY_INLINE V BoundBelow(V x, V low) {
  if constexpr (kMaxReturnsSecond) return hn::Max(low, x);
  return hn::IfThenElse(hn::Lt(x, low), low, x);
}

template <typename V>
HWY_INLINE V Bound(V x, V low, V high) {
  if constexpr (kMaxReturnsSecond) return hn::Min(high, BoundBelow(x, low));
  return hn::IfThenElse(hn::Gt(x, high), high, BoundBelow(x, low));
}

// Applies an activation to vectors in registers, if it `IsClamped`. The code of the others is too
// long to unroll, so a kernel applies them with `FinishActivation` after it has stored its results.
template <typename D, size_t kCount>
HWY_INLINE void ActivateInRegisters(D d, const Activation& activation,
                                    std::array<hn::Vec<D>, kCount>& values) {
  using Form = Activation::Form;
  if (activation.form == Form::kRelu) {
    SKIFF_UNROLL for (auto& x : values) x = BoundBelow(x, hn::Zero(d));
  } else if (activation.form == Form::kClamp || activation.form == Form::kClampGate) {
    const auto slope = hn::Set(d, activation.slope);
    const auto offset = hn::Set(d, activation.offset);
    const auto low = hn::Set(d, activation.low);
    const auto high = hn::Set(d, activation.high);
    const auto shift = hn::Set(d, activation.shift);
    if (activation.form == Form::kClamp) {
      if (activation.slope != 1 || activation.offset != 0) {
        SKIFF_UNROLL for (auto& x : values) x = hn::MulAdd(x, slope, offset);
      }
      SKIFF_UNROLL for (auto& x : values) x = Bound(x, low, high);
    } else {
      SKIFF_UNROLL for (auto& x : values) {
        x = hn::MulAdd(x, Bound(hn::MulAdd(x, slope, offset), low, high), shift);
      }
    }
  }
}

HWY_INLINE hn::Vec<Full> All(double value) { return hn::Set(Full(), static_cast<float>(value)); }

// Evaluates a polynomial by Horner's rule. The coefficients start with the highest power.
template <typename... Terms>
HWY_INLINE hn::Vec<Full> Polynomial(hn::Vec<Full> x, double highest, Terms... terms) {
  auto sum = All(highest);
  ((sum = hn::MulAdd(sum, x, All(terms))), ...);
  return sum;
}

// A power as the product of two factors, which the caller can fuse with an addition.
struct Power {
  hn::Vec<Full> whole, fraction;
};

// 2ˣ for x in [-127, 128], where it goes from 0 to infinity. It is shorter than `ExpOfNegative`,
// and the rounding of a large x is most of its error.
HWY_INLINE Power PowerOfTwo(hn::Vec<Full> x) {
  // Near 1.5 × 2²³ the floats are the integers, so adding `shift` rounds, and leaves an exponent in
  // the lowest bits.
  const auto shift = All(0x1.8p23 + 127);
  const auto shifted = hn::Add(x, shift);
  const auto bits = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Full>(), shifted));
  // A minimax fit, within 1e-7.
  constexpr double kLinear = std::numbers::ln2 - 2.026e-7;
  return {hn::BitCast(Full(), bits),
          Polynomial(hn::Sub(x, hn::Sub(shifted, shift)), 1.32647272e-3, 9.67151281e-3,
                     5.55073374e-2, 0.240222421, kLinear, 1)};
}

// eˣ for x ≤ 0, within 2 units in the last place. It is 0 below -80, which keeps denormal numbers,
// and their slow arithmetic, out of what follows.
HWY_INLINE hn::Vec<Full> ExpOfNegative(hn::Vec<Full> x) {
  const auto vanishes = hn::Lt(x, All(-80));
  x = BoundBelow(x, All(-80));

  // Write x = n ln 2 + r, with |r| ≤ ln 2 / 2, and find 2ⁿ as above.
  const auto shift = All(0x1.8p23 + 127);
  const auto shifted = hn::MulAdd(x, All(std::numbers::log2e), shift);
  const auto n = hn::Sub(shifted, shift);
  const auto power =
      hn::BitCast(Full(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Full>(), shifted)));
  // ln 2 is split into two parts, so that n times the first part is exact.
  const auto r = hn::NegMulAdd(n, All(-2.12194440e-4), hn::NegMulAdd(n, All(355.0 / 512), x));
  // A minimax fit to eʳ.
  const auto series =
      Polynomial(r, 1.38146097e-3, 8.36871732e-3, 4.16683879e-2, 0.166665206, 0.499999934, 1, 1);
  return hn::IfThenZeroElse(vanishes, hn::Mul(series, power));
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
