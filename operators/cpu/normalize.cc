#include "operators/cpu/normalize.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/normalize.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

using V = hn::Vec<Full>;

HWY_INLINE V ShiftedExp(V logit, V largest) {
  const V gap = BoundBelow(hn::Sub(logit, largest), All(-kMaxLogitGap));
  const auto [whole, fraction] = PowerOfTwo(hn::Mul(gap, All(std::numbers::log2e)));
  return hn::Mul(whole, fraction);
}

HWY_INLINE V Largest(const float* x, int64_t count) {
  V even = hn::Set(Full(), *x);
  V odd = even;
  for (; count >= int64_t{2} * kLanes; count -= int64_t{2} * kLanes, x += int64_t{2} * kLanes) {
    even = hn::Max(hn::LoadU(Full(), x), even);
    odd = hn::Max(hn::LoadU(Full(), x + kLanes), odd);
  }
  ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
    even = hn::Max(access.Select(access.Load(x + i), even), even);
  });
  return hn::MaxOfLanes(Full(), hn::Max(even, odd));
}

// Each step of a row waits for the one before, so a few rows take each step together.
void SoftmaxOfRows(const float* x, float* out, int64_t rows, int64_t count) {
  constexpr int64_t kCachedFloats = 4096;
  constexpr int64_t kMaxGroup = 8;
  const Full d;
  const int64_t most = std::clamp<int64_t>(kCachedFloats / count, 1, kMaxGroup);
  for (; rows > 0; rows -= most, x += most * count, out += most * count) {
    const int64_t group = std::min(most, rows);
    std::array<V, kMaxGroup> largest;
    for (int64_t r = 0; r < group; ++r) {
      largest[r] = Largest(x + r * count, count);
    }
    std::array<V, kMaxGroup> shares;
    for (int64_t r = 0; r < group; ++r) {
      V sum = hn::Zero(d);
      ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
        const V e =
            ShiftedExp(access.Select(access.Load(x + r * count + i), largest[r]), largest[r]);
        sum = hn::Add(sum, access.Select(e, hn::Zero(d)));
        access.Store(e, out + r * count + i);
      });
      shares[r] = hn::Set(d, 1 / hn::GetLane(hn::SumOfLanes(d, sum)));
    }
    for (int64_t r = 0; r < group; ++r) {
      ForEachVector(count, [&](auto access, int64_t i) SKIFF_LAMBDA {
        access.Store(hn::Mul(access.Load(out + r * count + i), shares[r]), out + r * count + i);
      });
    }
  }
}

void SoftmaxOfColumns(const float* x, float* out, int64_t columns, int64_t count, int64_t stride) {
  ForEachVector(columns, [&](auto access, int64_t first) SKIFF_LAMBDA {
    const int64_t end = first + count * stride;
    V largest = access.Load(x + first);
    for (int64_t i = first; i < end; i += stride) largest = hn::Max(access.Load(x + i), largest);
    V sum = All(0);
    for (int64_t i = first; i < end; i += stride) {
      const V e = ShiftedExp(access.Load(x + i), largest);
      sum = hn::Add(sum, e);
      access.Store(e, out + i);
    }
    const V share = hn::Div(All(1), sum);
    for (int64_t i = first; i < end; i += stride)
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

HWY_EXPORT(SoftmaxOfRows);
HWY_EXPORT(SoftmaxOfColumns);
HWY_EXPORT(LayerNorm);
HWY_EXPORT(MapChannels);

void SoftmaxOfRows(const float* x, float* out, int64_t rows, int64_t count) {
  HWY_DYNAMIC_DISPATCH(SoftmaxOfRows)(x, out, rows, count);
}

void SoftmaxOfColumns(const float* x, float* out, int64_t columns, int64_t count, int64_t stride) {
  HWY_DYNAMIC_DISPATCH(SoftmaxOfColumns)(x, out, columns, count, stride);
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
