#include "operators/cpu/normalize.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/normalize.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

using V = hn::Vec<Full>;

void Softmax(const float* x, float* out, int64_t count) {
  const Full d;
  V most = hn::Set(d, x[0]);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    most = hn::Max(access.Select(access.Load(x + i), most), most);
  });
  most = hn::MaxOfLanes(d, most);

  V sum = hn::Zero(d);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V e = ExpOfNegative(d, hn::Sub(access.Select(access.Load(x + i), most), most));
    sum = hn::Add(sum, access.Select(e, hn::Zero(d)));
    access.Store(e, out + i);
  });

  const V share = hn::Div(hn::Set(d, 1.0f), hn::SumOfLanes(d, sum));
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    access.Store(hn::Mul(access.Load(out + i), share), out + i);
  });
}

void LayerNorm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
               int64_t count) {
  const Full d;
  const V size = hn::Set(d, static_cast<float>(count));
  V sum = hn::Zero(d);
  ForEachVector(
      count, [&](auto access, int64_t i) SKIFF_LAMBDA { sum = hn::Add(sum, access.Load(x + i)); });
  const V mean = hn::Div(hn::SumOfLanes(d, sum), size);

  V squares = hn::Zero(d);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V centred = hn::Sub(access.Select(access.Load(x + i), mean), mean);
    squares = hn::MulAdd(centred, centred, squares);
  });
  const float variance = hn::GetLane(hn::Div(hn::SumOfLanes(d, squares), size));
  const V gain = hn::Set(d, 1 / std::sqrt(variance + epsilon));

  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    V y = hn::Mul(hn::Sub(access.Load(x + i), mean), gain);
    if (scale != nullptr) y = hn::Mul(y, access.Load(scale + i));
    if (bias != nullptr) y = hn::Add(y, access.Load(bias + i));
    access.Store(y, out + i);
  });
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Softmax);
HWY_EXPORT(LayerNorm);

void Softmax(const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(x, out, count);
}

void LayerNorm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(LayerNorm)(x, scale, bias, epsilon, out, count);
}

}  // namespace skiff::ops::cpu
#endif
