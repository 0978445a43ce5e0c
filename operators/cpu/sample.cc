#include "operators/cpu/sample.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/sample.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;
using Indices = hn::RebindToSigned<Full>;

// The two pixels that each point lies between, along one axis. One that is off the image is moved
// onto it, with a weight of zero.
struct Neighbours {
  std::array<V, 2> pixel;
  std::array<V, 2> weight;
};

HWY_INLINE Neighbours NeighboursOf(const Sampling& sampling, V value, int64_t extent) {
  const Full d;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1.0f);
  const V half = hn::Set(d, 0.5f);
  const V length = hn::Set(d, static_cast<float>(extent));
  const V last = hn::Sub(length, one);

  V at = hn::Add(value, one);
  at = hn::Mul(sampling.align_corners ? hn::Mul(at, last) : hn::MulSub(at, length, one), half);
  const V low = sampling.clamp ? zero : hn::Set(d, -2.0f);
  at = hn::IfThenElse(hn::Gt(at, low), at, low);  // NaN too
  at = hn::Min(at, sampling.clamp ? last : length);

  const V before = hn::Floor(at);
  const V fraction = hn::Sub(at, before);
  Neighbours result{{before, hn::Add(before, one)}, {hn::Sub(one, fraction), fraction}};
  SKIFF_UNROLL for (int i = 0; i < 2; ++i) {
    const V on_image = Bound(result.pixel[i], zero, last);
    result.weight[i] = hn::IfThenElseZero(hn::Eq(on_image, result.pixel[i]), result.weight[i]);
    result.pixel[i] = on_image;
  }
  return result;
}

template <typename Access>
HWY_INLINE void SampleVector(const Sampling& sampling, const float* image, const float* pairs,
                             Access access, float* out) {
  const Full d;
  V x;
  V y;
  hn::LoadInterleaved2(d, pairs, x, y);
  const Neighbours across = NeighboursOf(sampling, x, sampling.width);
  const Neighbours down = NeighboursOf(sampling, y, sampling.height);

  const V width = hn::Set(d, static_cast<float>(sampling.width));
  std::array<hn::Vec<Indices>, 4> offsets;
  std::array<V, 4> weights;
  SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
    offsets[i] =
        hn::ConvertTo(Indices(), hn::MulAdd(down.pixel[i / 2], width, across.pixel[i % 2]));
    weights[i] = hn::Mul(down.weight[i / 2], across.weight[i % 2]);
  }
  for (int64_t c = 0; c < sampling.channels; ++c) {
    const float* plane = image + c * sampling.height * sampling.width;
    V sum = hn::Zero(d);
    SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
      // Masked, so that an infinite pixel on the border does not spread beyond it.
      const V pixel = hn::GatherIndex(d, plane, offsets[i]);
      sum = hn::MulAdd(weights[i], hn::IfThenZeroElse(hn::Eq(weights[i], hn::Zero(d)), pixel), sum);
    }
    access.Store(sum, out + c * sampling.points);
  }
}

}  // namespace

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    SampleVector(sampling, image, grid + 2 * i, Whole<Full>(), out + i);
  }
  if (i == count) return;
  std::array<float, size_t{2} * kLanes> pairs{};
  std::copy(grid + 2 * i, grid + 2 * count, pairs.begin());
  SampleVector(sampling, image, pairs.data(), Part<Full>{static_cast<size_t>(count - i)}, out + i);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(SampleBilinear);

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  HWY_DYNAMIC_DISPATCH(SampleBilinear)(sampling, image, grid, out, count);
}

}  // namespace skiff::ops::cpu
#endif
