#include "operators/elementwise/math_simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/elementwise/math_simd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// Computes eˣ as the square of e^(x / 2), because `ExpOfNegative` does not cover float's range.
HWY_INLINE V Exp(V x) {
  const V small = ExpOfNegative(hn::Mul(hn::Abs(x), All(-0.5)));
  const V root = hn::IfThenElse(hn::Lt(x, All(0)), small, hn::Div(All(1), small));
  return hn::Mul(root, root);
}

// (1 - e) / (1 + e) cancels near zero, where five terms of the Taylor series are enough.
HWY_INLINE V Tanh(V x) {
  const V size = hn::Abs(x);
  const V e = ExpOfNegative(hn::Mul(size, All(-2)));
  const V far = hn::CopySignToAbs(hn::Div(hn::Sub(All(1), e), hn::Add(All(1), e)), x);
  const V series = Polynomial(hn::Mul(x, x), 62.0 / 2835, -17.0 / 315, 2.0 / 15, -1.0 / 3, 1.0);
  return hn::IfThenElse(hn::Lt(size, All(0.25)), hn::Mul(x, series), far);
}

}  // namespace

void Evaluate(const Math& math, const float* in, float* out, int64_t count) {
  const auto map = [&](auto function) SKIFF_LAMBDA {
    ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
      access.Store(function(access.Load(in + i)), out + i);
    });
  };
  const bool cubes = math.function == Function::kPow && math.a == 3;
  switch (math.function) {
    case Function::kExp: map([](V x) SKIFF_LAMBDA { return Exp(x); }); break;
    case Function::kTanh: map([](V x) SKIFF_LAMBDA { return Tanh(x); }); break;
    case Function::kAbs: map([](V x) SKIFF_LAMBDA { return hn::Abs(x); }); break;
    case Function::kSqrt: map([](V x) SKIFF_LAMBDA { return hn::Sqrt(x); }); break;
    case Function::kRsqrt:
      map([](V x) SKIFF_LAMBDA { return hn::Div(All(1), hn::Sqrt(x)); });
      break;
    default: map([&](V x) SKIFF_LAMBDA { return hn::Mul(x, cubes ? hn::Mul(x, x) : x); }); break;
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Evaluate);

bool IsTuned(const Math& math) {
  switch (math.function) {
    case Function::kExp:
    case Function::kTanh:
    case Function::kAbs:
    case Function::kSqrt:
    case Function::kRsqrt:
    case Function::kSquare: return true;
    case Function::kPow: return math.a == 2 || math.a == 3;
    default: return false;
  }
}

void Evaluate(const Math& math, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Evaluate)(math, x, out, count);
}

}  // namespace skiff::ops::cpu
#endif
