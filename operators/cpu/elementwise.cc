#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/elementwise.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// x times the logistic function of z, for `exponent` = -z / ln 2.
HWY_INLINE V TimesLogistic(V x, V exponent) {
  const auto [whole, fraction] = PowerOfTwo(Bound(exponent, All(-64), All(128)));
  return hn::Div(x, hn::MulAdd(whole, fraction, All(1)));
}

// The polynomial is a minimax fit to the logarithm of the normal distribution's tail, weighted so
// that it adds less than 2e-8 to the result's error. It has fallen below -127 at |x| = 16.
HWY_INLINE V Gelu(V x) {
  const V size = hn::Min(hn::Abs(x), All(16));
  const V exponent = Polynomial(size, -2.33498712e-6, 3.37383102e-5, -1.6129639e-4, -1.91696779e-4,
                                7.12685538e-3, -5.25336056e-2, -0.459198284, -1.15110604, -1);
  const auto [whole, fraction] = PowerOfTwo(hn::Max(exponent, All(-127)));
  const V tail = hn::Mul(whole, fraction);
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, All(0)), tail, hn::Sub(All(1), tail)));
}

// (1 + tanh(z)) / 2 is the logistic function of 2z.
HWY_INLINE V ApproximateGelu(V x) {
  constexpr double kFactor = -2 * kGeluScale * std::numbers::log2e;
  return TimesLogistic(x, hn::Mul(x, Polynomial(hn::Mul(x, x), kFactor * kGeluCubic, kFactor)));
}

template <BinaryOp kOp>
HWY_INLINE V Apply(V x, V y) {
  if constexpr (kOp == BinaryOp::kAdd) return hn::Add(x, y);
  if constexpr (kOp == BinaryOp::kSubtract) return hn::Sub(x, y);
  if constexpr (kOp == BinaryOp::kMultiply) return hn::Mul(x, y);
  return hn::Div(x, y);
}

template <BinaryOp kOp>
void CombineWith(Rows x, Rows y, float* out, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, out += columns) {
    const float* xs = x.data + row * x.stride;
    const float* ys = y.data + row * y.stride;
    const V first_x = hn::Set(Full(), *xs);
    const V first_y = hn::Set(Full(), *ys);
    ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      access.Store(Apply<kOp>(x.uniform ? first_x : access.Load(xs + i),
                              y.uniform ? first_y : access.Load(ys + i)),
                   out + i);
    });
  }
}

}  // namespace

void Activate(const Activation& activation, const float* x, float* out, int64_t count) {
  const Activation f = activation;  // A copy, which the stores cannot alias.
  const auto map = [&](auto function) SKIFF_LAMBDA {
    ForEachVector(count, [&](auto access, int64_t i)
                             SKIFF_LAMBDA { access.Store(function(access.Load(x + i)), out + i); });
  };
  const V slope = All(f.slope);
  const V gain = All(-f.slope * std::numbers::log2e);
  const V offset = All(-f.offset * std::numbers::log2e);
  using enum Activation::Form;
  switch (f.form) {
    case kLogistic:
      map([&](V v) SKIFF_LAMBDA { return TimesLogistic(All(1), hn::MulAdd(v, gain, offset)); });
      break;
    case kLogisticGate:
      map([&](V v) SKIFF_LAMBDA { return TimesLogistic(v, hn::MulAdd(v, gain, offset)); });
      break;
    case kLeakyRelu:
      map([&](V v)
              SKIFF_LAMBDA { return hn::IfThenElse(hn::Lt(v, All(0)), hn::Mul(slope, v), v); });
      break;
    case kGelu: map([](V v) SKIFF_LAMBDA { return Gelu(v); }); break;
    case kApproximateGelu: map([](V v) SKIFF_LAMBDA { return ApproximateGelu(v); }); break;
    default:
      map([&](V v) SKIFF_LAMBDA {
        std::array values = {v};
        ActivateInRegisters(Full(), f, values);
        return values[0];
      });
  }
}

void ApplySlope(const PiecewiseSlope& slope, const float* at, const float* cotangent, float* out,
                int64_t count) {
  const auto set = [](double value)
                       SKIFF_LAMBDA { return hn::Set(Full(), static_cast<float>(value)); };
  const V low = set(slope.low);
  const V high = set(slope.high);
  const V inside = set(slope.inside);
  const V curvature = set(slope.curvature);
  const V above = set(slope.above);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V v = access.Load(at + i);
    const V rising = hn::IfThenElse(hn::Lt(v, high), hn::MulAdd(curvature, v, inside), above);
    const auto flat = hn::Or(hn::Le(v, low), hn::Eq(rising, hn::Zero(Full())));
    access.Store(hn::IfThenZeroElse(flat, hn::Mul(rising, access.Load(cotangent + i))), out + i);
  });
}

void Combine(BinaryOp op, const Rows& x, const Rows& y, float* out, int64_t rows, int64_t columns) {
  using enum BinaryOp;
  switch (op) {
    case kAdd: CombineWith<kAdd>(x, y, out, rows, columns); break;
    case kSubtract: CombineWith<kSubtract>(x, y, out, rows, columns); break;
    case kMultiply: CombineWith<kMultiply>(x, y, out, rows, columns); break;
    default: CombineWith<kDivide>(x, y, out, rows, columns); break;
  }
}

void WeightedSum(const float* rows, int64_t stride, std::span<const float> weights, float* out,
                 int64_t count) {
  // Four sums at a time hide the latency of each, and share the weight's broadcast.
  constexpr int64_t kSums = 4;
  int64_t done = 0;
  for (; done + kSums * kLanes <= count; done += kSums * kLanes) {
    std::array<V, kSums> sums;
    SKIFF_UNROLL for (V& sum : sums) sum = hn::Zero(Full());
    for (int64_t k = 0; k < std::ssize(weights); ++k) {
      if (IsGap(weights[k])) continue;
      const V weight = hn::Set(Full(), weights[k]);
      SKIFF_UNROLL for (int64_t s = 0; s < kSums; ++s) {
        sums[s] =
            hn::MulAdd(weight, hn::LoadU(Full(), rows + k * stride + done + s * kLanes), sums[s]);
      }
    }
    SKIFF_UNROLL for (int64_t s = 0; s < kSums; ++s)
        hn::StoreU(sums[s], Full(), out + done + s * kLanes);
  }
  ForEachVector(count - done, [&](auto access, int64_t i) SKIFF_LAMBDA {
    V sum = hn::Zero(Full());
    for (int64_t k = 0; k < std::ssize(weights); ++k) {
      if (IsGap(weights[k])) continue;
      sum = hn::MulAdd(hn::Set(Full(), weights[k]), access.Load(rows + k * stride + done + i), sum);
    }
    access.Store(sum, out + done + i);
  });
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Activate);
HWY_EXPORT(ApplySlope);
HWY_EXPORT(Combine);
HWY_EXPORT(WeightedSum);

void Activate(const Activation& activation, const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Activate)(activation, x, out, count);
}

void ApplySlope(const PiecewiseSlope& slope, const float* at, const float* cotangent, float* out,
                int64_t count) {
  HWY_DYNAMIC_DISPATCH(ApplySlope)(slope, at, cotangent, out, count);
}

void Combine(BinaryOp op, const Rows& x, const Rows& y, float* out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Combine)(op, x, y, out, rows, columns);
}

void WeightedSum(const float* rows, int64_t stride, std::span<const float> weights, float* out,
                 int64_t count) {
  HWY_DYNAMIC_DISPATCH(WeightedSum)(rows, stride, weights, out, count);
}

}  // namespace skiff::ops::cpu
#endif
