#include "operators/train/optimizer_simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/train/optimizer_simd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

using V = hn::Vec<Full>;

// Where the gradient stays zero, as behind a dead ReLU, a running average decays into the denormal
// range. Rounding keeps it there, and each operation on it takes a hundred cycles, so it is flushed
// to zero first. The threshold is high enough that the average times a learning rate is still
// normal. An average of squares has its root taken first, so it is flushed only just before it
// becomes denormal.
constexpr float kMinAverage = 1e-30f;
constexpr float kMinSquare = 2 * std::numeric_limits<float>::min();

HWY_INLINE V ZeroBelow(float least, V x) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), hn::Set(Full(), least)), x);
}

void Sgd(int64_t begin, int64_t end, const float* param, const float* grad, const float* rate,
         float* param_out) {
  const V step_size = hn::Set(Full(), *rate);
  ForEachVector(end - begin, [&](auto access, int64_t offset) SKIFF_LAMBDA {
    const int64_t i = begin + offset;
    access.Store(hn::NegMulAdd(step_size, access.Load(grad + i), access.Load(param + i)),
                 param_out + i);
  });
}

void Momentum(const MomentumBody& settings, int64_t begin, int64_t end, const float* param,
              const float* grad, const float* rate, const float* velocity, float* param_out,
              float* velocity_out) {
  const Full d;
  const V step_size = hn::Set(d, *rate);
  const V mu = hn::Set(d, settings.mu);
  const V rescale = hn::Set(d, settings.rescale);
  const V decay = hn::Set(d, settings.decay);
  const bool nesterov = settings.nesterov;
  ForEachVector(end - begin, [&](auto access, int64_t offset) SKIFF_LAMBDA {
    const int64_t i = begin + offset;
    const V p = access.Load(param + i);
    const V g = hn::MulAdd(decay, p, hn::Mul(rescale, access.Load(grad + i)));
    const V v = ZeroBelow(kMinAverage, hn::MulAdd(mu, access.Load(velocity + i), g));
    access.Store(hn::NegMulAdd(step_size, nesterov ? hn::MulAdd(mu, v, g) : v, p), param_out + i);
    if (velocity_out != nullptr) access.Store(v, velocity_out + i);
  });
}

void Adam(int64_t begin, int64_t end, const float* param, const float* grad, const float* terms,
          const float* moment1, const float* moment2, float* param_out, float* moment1_out,
          float* moment2_out) {
  const Full d;
  const V beta1 = hn::Set(d, terms[kBeta1]);
  const V beta2 = hn::Set(d, terms[kBeta2]);
  const V rest1 = hn::Set(d, 1 - terms[kBeta1]);
  const V rest2 = hn::Set(d, 1 - terms[kBeta2]);
  const V epsilon = hn::Set(d, terms[kEpsilon]);
  const V step_size = hn::Set(d, terms[kStepSize]);
  const V shrink = hn::Set(d, terms[kShrink]);
  ForEachVector(end - begin, [&](auto access, int64_t offset) SKIFF_LAMBDA {
    const int64_t i = begin + offset;
    const V p = access.Load(param + i);
    const V g = access.Load(grad + i);
    const V m =
        ZeroBelow(kMinAverage, hn::MulAdd(beta1, access.Load(moment1 + i), hn::Mul(rest1, g)));
    const V v = ZeroBelow(
        kMinSquare, hn::MulAdd(beta2, access.Load(moment2 + i), hn::Mul(hn::Mul(rest2, g), g)));
    const V direction = hn::Div(m, hn::Add(hn::Sqrt(v), epsilon));
    access.Store(hn::NegMulAdd(step_size, direction, hn::NegMulAdd(shrink, p, p)), param_out + i);
    if (moment1_out != nullptr) access.Store(m, moment1_out + i);
    if (moment2_out != nullptr) access.Store(v, moment2_out + i);
  });
}

float SumOfSquares(const float* x, int64_t count) {
  V sum = hn::Zero(Full());
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V value = access.Load(x + i);
    sum = hn::MulAdd(value, value, sum);
  });
  return hn::GetLane(hn::SumOfLanes(Full(), sum));
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Sgd);
HWY_EXPORT(Momentum);
HWY_EXPORT(Adam);
HWY_EXPORT(SumOfSquares);

void Sgd(int64_t begin, int64_t end, const float* param, const float* grad, const float* rate,
         float* param_out) {
  HWY_DYNAMIC_DISPATCH(Sgd)(begin, end, param, grad, rate, param_out);
}

void Momentum(const MomentumBody& settings, int64_t begin, int64_t end, const float* param,
              const float* grad, const float* rate, const float* velocity, float* param_out,
              float* velocity_out) {
  HWY_DYNAMIC_DISPATCH(Momentum)
  (settings, begin, end, param, grad, rate, velocity, param_out, velocity_out);
}

void Adam(int64_t begin, int64_t end, const float* param, const float* grad, const float* terms,
          const float* moment1, const float* moment2, float* param_out, float* moment1_out,
          float* moment2_out) {
  HWY_DYNAMIC_DISPATCH(Adam)
  (begin, end, param, grad, terms, moment1, moment2, param_out, moment1_out, moment2_out);
}

float SumOfSquares(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(SumOfSquares)(x, count);
}

}  // namespace skiff::ops::cpu
#endif
