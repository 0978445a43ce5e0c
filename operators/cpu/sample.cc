#include "operators/cpu/sample.h"

#include <algorithm>
#include <cstring>

#include "operators/common/arithmetic.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/sample.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;
using Indices = hn::RebindToSigned<Full>;

// The number of points per block. Their offsets and weights are reused for every channel, and stay
// in the L1 cache.
constexpr int kBlockPoints = 128;
using PerPoint = std::array<float, kBlockPoints>;
using GroupPerPoint = std::array<float, kSampleGroup * kBlockPoints>;
using PairPerPoint = std::array<float, size_t{2} * kBlockPoints>;

// For each point, two adjacent pixels along one axis, both inside the image, that cover the point's
// neighbours there. A pixel that is not a neighbour of the point has a weight and a slope of zero.
struct Neighbours {
  V first;
  std::array<V, 2> weight;
  std::array<V, 2> slope;  // derivatives of the weights with respect to the grid value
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
  at = hn::Min(hn::IfThenElse(hn::Gt(at, low), at, low), high);  // This also clamps NaN.

  const V before = hn::Floor(at);
  const V fraction = hn::Sub(at, before);
  Neighbours result;
  result.first = Bound(before, zero, hn::Sub(last, one));
  SKIFF_UNROLL for (int i = 0; i < 2; ++i) {
    const V distance = hn::Sub(i == 0 ? result.first : hn::Add(result.first, one), before);
    const auto pick = [&](V if_before, V if_after) SKIFF_LAMBDA {
      return hn::Or(hn::IfThenElseZero(hn::Eq(distance, zero), if_before),
                    hn::IfThenElseZero(hn::Eq(distance, one), if_after));
    };
    result.weight[i] = pick(hn::Sub(one, fraction), fraction);
    result.slope[i] = pick(hn::Neg(slope), slope);
  }
  return result;
}

// A block of points, each with a square of four pixels. Corner i is i / 2 down and i % 2 across.
class Squares {
 public:
  // Calls `note(i, across, down)` for the vector of points from each i on.
  template <typename Note>
  HWY_INLINE Squares(const Sampling& sampling, const float* grid, int64_t count, Note note)
      : width_(sampling.width), count_(count) {
    PairPerPoint padded;
    if (count % kLanes != 0) {
      std::fill(std::copy_n(grid, 2 * count, padded.begin()), padded.end(), 0.0f);
      grid = padded.data();
    }
    for (int64_t i = 0; i < count; i += kLanes) {
      V x;
      V y;
      hn::LoadInterleaved2(Full(), grid + 2 * i, x, y);
      const Neighbours across = NeighboursOf(sampling, x, sampling.width);
      const Neighbours down = NeighboursOf(sampling, y, sampling.height);
      const V corner =
          hn::MulAdd(down.first, hn::Set(Full(), static_cast<float>(width_)), across.first);
      hn::StoreU(hn::ConvertTo(Indices(), corner), Indices(), corners_.data() + i);
      note(i, across, down);
    }
  }

  int64_t Offset(int64_t point, int corner) const {
    return corners_[point] + corner / 2 * width_ + corner % 2;
  }

  // Calls `function(access, i, pixels)` for the vector of points from each i on. Copying pairs of
  // pixels is several times as fast as the gather instructions of many CPUs.
  template <typename Function>
  HWY_INLINE void Read(const float* plane, Function function) const {
    std::array<PairPerPoint, 2> rows;
    for (int64_t i = 0, end = DivideUp(count_, kLanes) * kLanes; i < end; i += kLanes) {
      SKIFF_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
        const float* corner = plane + corners_[i + lane];
        std::memcpy(&rows[0][2 * (i + lane)], corner, 2 * sizeof(float));
        std::memcpy(&rows[1][2 * (i + lane)], corner + width_, 2 * sizeof(float));
      }
    }
    ForEachVector(count_, [&](auto access, int64_t i) SKIFF_LAMBDA {
      std::array<V, 4> pixels;
      hn::LoadInterleaved2(Full(), &rows[0][2 * i], pixels[0], pixels[1]);
      hn::LoadInterleaved2(Full(), &rows[1][2 * i], pixels[2], pixels[3]);
      function(access, i, pixels);
    });
  }

 private:
  int64_t width_, count_;
  std::array<int32_t, kBlockPoints> corners_;
};

// A factor for each corner of each point of a block.
struct CornerFactors {
  HWY_INLINE void Set(int64_t i, const std::array<V, 2>& across, const std::array<V, 2>& down) {
    SKIFF_UNROLL for (int corner = 0; corner < 4; ++corner) {
      hn::StoreU(hn::Mul(down[corner / 2], across[corner % 2]), Full(), &factors[corner][i]);
    }
  }

  // The sum is masked, so that an infinite border pixel does not affect points outside the image.
  HWY_INLINE V Weigh(int64_t i, const std::array<V, 4>& pixels) const {
    V sum = hn::Zero(Full());
    SKIFF_UNROLL for (int corner = 0; corner < 4; ++corner) {
      const V factor = hn::LoadU(Full(), &factors[corner][i]);
      sum = hn::MulAdd(factor, hn::IfThenZeroElse(hn::Eq(factor, hn::Zero(Full())), pixels[corner]),
                       sum);
    }
    return sum;
  }

  std::array<PerPoint, 4> factors;
};

// Points may cross an image in any direction, so each cache line would miss. To avoid that, each
// block prefetches its share of a plane of the next image in the batch.
HWY_INLINE void PrefetchNext(const Sampling& sampling, const float* plane, int64_t first) {
  const int64_t pixels = sampling.height * sampling.width;
  if (first < pixels) Prefetch(plane, sampling.channels * pixels + first, kBlockPoints);
}

HWY_INLINE Squares WeighedSquares(const Sampling& sampling, const float* grid, int64_t count,
                                  CornerFactors& weights) {
  return {sampling, grid, count,
          [&](int64_t i, const Neighbours& across, const Neighbours& down)
              SKIFF_LAMBDA { weights.Set(i, across.weight, down.weight); }};
}

}  // namespace

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  for (int64_t first = 0; first < count; first += kBlockPoints) {
    CornerFactors weights;
    const Squares squares = WeighedSquares(sampling, grid + 2 * first,
                                           std::min<int64_t>(kBlockPoints, count - first), weights);
    for (int64_t c = 0; c < sampling.channels; ++c) {
      float* samples = out + c * sampling.points + first;
      const float* plane = image + c * sampling.height * sampling.width;
      PrefetchNext(sampling, plane, first);
      squares.Read(plane, [&](auto access, int64_t i, const std::array<V, 4>& pixels) SKIFF_LAMBDA {
        access.Store(weights.Weigh(i, pixels), samples + i);
      });
    }
  }
}

void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count) {
  for (int64_t first = 0; first < count; first += kBlockPoints) {
    const int64_t points = std::min<int64_t>(kBlockPoints, count - first);
    std::array<CornerFactors, 2> slopes;  // by x and by y
    const Squares squares(sampling, grid + 2 * first, points,
                          [&](int64_t i, const Neighbours& across, const Neighbours& down)
                              SKIFF_LAMBDA {
                                slopes[0].Set(i, across.slope, down.weight);
                                slopes[1].Set(i, across.weight, down.slope);
                              });
    std::array<PerPoint, 4> d_weights{};
    for (int64_t c = 0; c < sampling.channels; ++c) {
      const float* cotangents = d_out + c * sampling.points + first;
      const auto add = [&](auto access, int64_t i, const std::array<V, 4>& pixels) SKIFF_LAMBDA {
        const V cotangent = access.Load(cotangents + i);
        SKIFF_UNROLL for (int corner = 0; corner < 4; ++corner) {
          float* sum = &d_weights[corner][i];
          hn::StoreU(hn::MulAdd(cotangent, pixels[corner], hn::LoadU(Full(), sum)), Full(), sum);
        }
      };
      const float* plane = image + c * sampling.height * sampling.width;
      PrefetchNext(sampling, plane, first);
      squares.Read(plane, add);
    }
    PairPerPoint sums;
    for (int64_t i = 0; i < points; i += kLanes) {
      std::array<V, 4> by_corner;
      SKIFF_UNROLL for (int k = 0; k < 4; ++k) by_corner[k] = hn::LoadU(Full(), &d_weights[k][i]);
      SKIFF_UNROLL for (int axis = 0; axis < 2; ++axis) {
        hn::StoreU(slopes[axis].Weigh(i, by_corner), Full(),
                   &sums[int64_t{axis} * kBlockPoints + i]);
      }
    }
    cpu::Transpose(sums.data(), kBlockPoints, d_grid + 2 * first, 2, points, 2);
  }
}

// Points may share pixels, so they are handled one at a time, vectorised over the channels.
void SampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out, float* sums,
                     float* d_image) {
  const hn::CappedTag<float, kSampleGroup> d;
  const int64_t pixels = sampling.height * sampling.width;
  std::fill_n(sums, pixels * kSampleGroup, 0.0f);
  GroupPerPoint cotangents;
  for (int64_t first = 0; first < sampling.points; first += kBlockPoints) {
    const int64_t points = std::min<int64_t>(kBlockPoints, sampling.points - first);
    CornerFactors weights;
    const Squares squares = WeighedSquares(sampling, grid + 2 * first, points, weights);
    GroupPerPoint planes{};
    cpu::CopyRows(d_out + first, sampling.points, planes.data(), kBlockPoints, sampling.channels,
                  points);
    cpu::Transpose(planes.data(), kBlockPoints, cotangents.data(), kSampleGroup, points,
                   kSampleGroup);
    for (int64_t i = 0; i < points; ++i) {
      for (size_t c = 0; c < kSampleGroup; c += hn::Lanes(d)) {
        const auto cotangent = hn::LoadU(d, &cotangents[i * kSampleGroup + c]);
        SKIFF_UNROLL for (int corner = 0; corner < 4; ++corner) {
          float* sum = sums + squares.Offset(i, corner) * kSampleGroup + c;
          const auto weight = hn::Set(d, weights.factors[corner][i]);
          // This is masked because a point outside the image still has four pixels, with zero
          // weights.
          const auto share = hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(d)), cotangent);
          hn::StoreU(hn::MulAdd(weight, share, hn::LoadU(d, sum)), d, sum);
        }
      }
    }
  }
  for (int64_t first = 0; first < pixels; first += kBlockPoints) {
    const int64_t count = std::min<int64_t>(kBlockPoints, pixels - first);
    GroupPerPoint planes;
    cpu::Transpose(sums + first * kSampleGroup, kSampleGroup, planes.data(), kBlockPoints,
                   kSampleGroup, count);
    cpu::CopyRows(planes.data(), kBlockPoints, d_image + first, pixels, sampling.channels, count);
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(SampleBilinear);
HWY_EXPORT(SampleGridGrad);
HWY_EXPORT(SampleImageGrad);

void SampleBilinear(const Sampling& sampling, const float* image, const float* grid, float* out,
                    int64_t count) {
  HWY_DYNAMIC_DISPATCH(SampleBilinear)(sampling, image, grid, out, count);
}

void SampleGridGrad(const Sampling& sampling, const float* image, const float* grid,
                    const float* d_out, float* d_grid, int64_t count) {
  HWY_DYNAMIC_DISPATCH(SampleGridGrad)(sampling, image, grid, d_out, d_grid, count);
}

void SampleImageGrad(const Sampling& sampling, const float* grid, const float* d_out, float* sums,
                     float* d_image) {
  HWY_DYNAMIC_DISPATCH(SampleImageGrad)(sampling, grid, d_out, sums, d_image);
}

}  // namespace skiff::ops::cpu
#endif
