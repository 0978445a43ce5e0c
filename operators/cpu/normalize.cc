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
  V maximum = hn::Set(d, x[0]);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    maximum = hn::Max(access.Select(access.Load(x + i), maximum), maximum);
  });
  maximum = hn::MaxOfLanes(d, maximum);

  V sum = hn::Zero(d);
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V shifted = hn::Sub(access.Select(access.Load(x + i), maximum), maximum);
    const V e = ExpOfNegative(d, BoundBelow(shifted, hn::Set(d, -kMaxLogitGap)));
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

void MapChannels(const ChannelFactors& factors, const float* x, const float* y, float* out,
                 int64_t rows, int64_t columns) {
  const ChannelFactors f = factors;  // A copy, which the stores cannot alias.
  for (int64_t first = 0; first < rows * columns; first += columns) {
    ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      const V centred = hn::Sub(access.Load(x + first + i), access.Load(f.centre + i));
      V sum = hn::MulAdd(centred, access.Load(f.gain + i), access.Load(f.shift + i));
      if (y != nullptr)
        sum = hn::MulAdd(access.Load(y + first + i), access.Load(f.y_gain + i), sum);
      access.Store(sum, out + first + i);
    });
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Softmax);
HWY_EXPORT(LayerNorm);
HWY_EXPORT(MapChannels);

void Softmax(const float* x, float* out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(x, out, count);
}

void LayerNorm(const float* x, const float* scale, const float* bias, float epsilon, float* out,
               int64_t count) {
  HWY_DYNAMIC_DISPATCH(LayerNorm)(x, scale, bias, epsilon, out, count);
}

void MapChannels(const ChannelFactors& factors, const float* x, const float* y, float* out,
                 int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(MapChannels)(factors, x, y, out, rows, columns);
}

}  // namespace skiff::ops::cpu
#endif
