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
// onto it, with a weight and a slope of zero.
struct Neighbours {
  std::array<V, 2> pixel;
  std::array<V, 2> weight;
  std::array<V, 2> slope;  // of the weight, by the grid value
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
  const V high = sampling.clamp ? last : length;
  const V slope = hn::IfThenElseZero(hn::And(hn::Ge(at, low), hn::Lt(at, high)),
                                     hn::Mul(sampling.align_corners ? last : length, half));
  at = hn::Min(hn::IfThenElse(hn::Gt(at, low), at, low), high);  // NaN too

  const V before = hn::Floor(at);
  const V fraction = hn::Sub(at, before);
  Neighbours result{
      {before, hn::Add(before, one)}, {hn::Sub(one, fraction), fraction}, {hn::Neg(slope), slope}};
  SKIFF_UNROLL for (int i = 0; i < 2; ++i) {
    const V on_image = Bound(result.pixel[i], zero, last);
    const auto stays = hn::Eq(on_image, result.pixel[i]);
    result.weight[i] = hn::IfThenElseZero(stays, result.weight[i]);
    result.slope[i] = hn::IfThenElseZero(stays, result.slope[i]);
    result.pixel[i] = on_image;
  }
  return result;
}

// The four pixels around each point. Corner i is neighbour i / 2 down and i % 2 across.
struct Corners {
  Neighbours across, down;
  std::array<hn::Vec<Indices>, 4> offsets;
  std::array<V, 4> weights;
};

HWY_INLINE Corners CornersOf(const Sampling& sampling, const float* pairs) {
  const Full d;
  V x;
  V y;
  hn::LoadInterleaved2(d, pairs, x, y);
  Corners corners;
  auto& [across, down, offsets, weights] = corners;
  across = NeighboursOf(sampling, x, sampling.width);
  down = NeighboursOf(sampling, y, sampling.height);
  const V width = hn::Set(d, static_cast<float>(sampling.width));
  SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
    offsets[i] =
        hn::ConvertTo(Indices(), hn::MulAdd(down.pixel[i / 2], width, across.pixel[i % 2]));
    weights[i] = hn::Mul(down.weight[i / 2], across.weight[i % 2]);
  }
  return corners;
}

using Pairs = std::array<float, size_t{2} * kLanes>;

// Calls `function(corners, access, first, lanes)` for each vector of `count` points.
template <typename Function>
HWY_INLINE void ForEachPoints(const Sampling& sampling, const float* grid, int64_t count,
                              Function function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    function(CornersOf(sampling, grid + 2 * i), Whole<Full>(), i, kLanes);
  }
  if (i == count) return;
  Pairs pairs{};
  std::copy(grid + 2 * i, grid + 2 * count, pairs.begin());
  function(CornersOf(sampling, pairs.data()), Part<Full>{static_cast<size_t>(count - i)}, i,
           static_cast<int>(count - i));
}

}  // namespace

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  const auto sample = [&](const Corners& corners, auto access, int64_t first, int) SKIFF_LAMBDA {
    const Full d;
    for (int64_t c = 0; c < sampling.channels; ++c) {
      const float* plane = image + c * sampling.height * sampling.width;
      V sum = hn::Zero(d);
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        // Masked, so that an infinite pixel on the border does not spread beyond it.
        const V pixel = hn::GatherIndex(d, plane, corners.offsets[i]);
        const V weight = corners.weights[i];
        sum = hn::MulAdd(weight, hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(d)), pixel), sum);
      }
      access.Store(sum, out + c * sampling.points + first);
    }
  };
  ForEachPoints(sampling, grid, count, sample);
}

void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count) {
  const auto pull = [&](const Corners& corners, auto access, int64_t first,
                        int lanes) SKIFF_LAMBDA {
    const Full d;
    std::array<V, 4> d_weights;
    SKIFF_UNROLL for (V& sum : d_weights) sum = hn::Zero(d);
    for (int64_t c = 0; c < sampling.channels; ++c) {
      const float* plane = image + c * sampling.height * sampling.width;
      const V cotangent = access.Load(d_out + c * sampling.points + first);
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        d_weights[i] =
            hn::MulAdd(cotangent, hn::GatherIndex(d, plane, corners.offsets[i]), d_weights[i]);
      }
    }
    const Neighbours& across = corners.across;
    const Neighbours& down = corners.down;
    V d_x = hn::Zero(d);
    V d_y = hn::Zero(d);
    SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
      d_x = hn::MulAdd(d_weights[i], hn::Mul(down.weight[i / 2], across.slope[i % 2]), d_x);
      d_y = hn::MulAdd(d_weights[i], hn::Mul(down.slope[i / 2], across.weight[i % 2]), d_y);
    }
    Pairs pairs;
    hn::StoreInterleaved2(d_x, d_y, d, pairs.data());
    std::copy_n(pairs.begin(), 2 * lanes, d_grid + 2 * first);
  };
  ForEachPoints(sampling, grid, count, pull);
}

// Points may share pixels, so only the products are vectors, and the additions go one by one.
void AddSampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out,
                        float* d_image) {
  const auto add = [&](const Corners& corners, auto access, int64_t first, int lanes) SKIFF_LAMBDA {
    std::array<std::array<int32_t, kLanes>, 4> offsets;
    std::array<std::array<float, kLanes>, 4> shares;
    SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
      hn::StoreU(corners.offsets[i], Indices(), offsets[i].data());
    }
    for (int64_t c = 0; c < sampling.channels; ++c) {
      float* plane = d_image + c * sampling.height * sampling.width;
      const V cotangent = access.Load(d_out + c * sampling.points + first);
      SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
        hn::StoreU(hn::Mul(corners.weights[i], cotangent), Full(), shares[i].data());
      }
      for (int lane = 0; lane < lanes; ++lane) {
        SKIFF_UNROLL for (int i = 0; i < 4; ++i) plane[offsets[i][lane]] += shares[i][lane];
      }
    }
  };
  ForEachPoints(sampling, grid, sampling.points, add);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(SampleBilinear);
HWY_EXPORT(SampleGridGrad);
HWY_EXPORT(AddSampleImageGrad);

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  HWY_DYNAMIC_DISPATCH(SampleBilinear)(sampling, image, grid, out, count);
}

void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count) {
  HWY_DYNAMIC_DISPATCH(SampleGridGrad)(sampling, image, grid, d_out, d_grid, count);
}

void AddSampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out,
                        float* d_image) {
  HWY_DYNAMIC_DISPATCH(AddSampleImageGrad)(sampling, grid, d_out, d_image);
}

}  // namespace skiff::ops::cpu
#endif
