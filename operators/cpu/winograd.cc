#include "operators/cpu/winograd.h"

#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/winograd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;
using Six = std::array<V, kWinogradPatch>;
using Four = std::array<V, kWinogradTile>;

// k × x + y.
HWY_INLINE V Scaled(float k, V x, V y) { return hn::MulAdd(hn::Set(Full(), k), x, y); }

constexpr float kA = kWinogradNear;
constexpr float kB = kWinogradFar;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

//        a²b²    0   -a²-b²    0     1   0
//         0    -ab²   -b²      a     1   0
// Bᵀ =    0     ab²   -b²     -a     1   0
//         0    -a²b   -a²      b     1   0
//         0     a²b   -a²     -b     1   0
//         0    a²b²    0    -a²-b²   0   1
HWY_INLINE Six TimesB(const Six& d) {
  const V near_even = Scaled(-kB2, d[2], d[4]);
  const V near_odd = Scaled(-kB2, d[1], d[3]);
  const V far_even = Scaled(-kA2, d[2], d[4]);
  const V far_odd = Scaled(-kA2, d[1], d[3]);
  return {Scaled(-kA2, Scaled(-kB2, d[0], d[2]), near_even),
          Scaled(kA, near_odd, near_even),
          Scaled(-kA, near_odd, near_even),
          Scaled(kB, far_odd, far_even),
          Scaled(-kB, far_odd, far_even),
          Scaled(-kA2, near_odd, Scaled(-kB2, d[3], d[5]))};
}

//        1   1    1    1    1    0
// Aᵀ =   0   a   -a    b   -b    0
//        0   a²   a²   b²   b²   0
//        0   a³  -a³   b³  -b³   1
HWY_INLINE Four TimesA(const Six& m) {
  const V near_sum = hn::Add(m[1], m[2]);
  const V near_difference = hn::Mul(hn::Sub(m[1], m[2]), hn::Set(Full(), kA));
  const V far_sum = hn::Add(m[3], m[4]);
  const V far_difference = hn::Sub(m[3], m[4]);
  return {hn::Add(hn::Add(m[0], near_sum), far_sum), Scaled(kB, far_difference, near_difference),
          Scaled(kB2, far_sum, hn::Mul(near_sum, hn::Set(Full(), kA2))),
          Scaled(kB2 * kB, far_difference, Scaled(kA2, near_difference, m[5]))};
}

// The transpose of `TimesA`.
HWY_INLINE Six SpreadByA(const Four& y) {
  const V near_even = Scaled(kA2, y[2], y[0]);
  const V near_odd = Scaled(kA2, y[3], y[1]);
  const V far_even = Scaled(kB2, y[2], y[0]);
  const V far_odd = Scaled(kB2, y[3], y[1]);
  return {y[0],
          Scaled(kA, near_odd, near_even),
          Scaled(-kA, near_odd, near_even),
          Scaled(kB, far_odd, far_even),
          Scaled(-kB, far_odd, far_even),
          y[3]};
}

// Applies `transform` to the rows of a square of kSize pixels, and then to its columns. Returns the
// sum of the squares of the pixels.
template <size_t kSize, typename Transform>
HWY_INLINE float TransformSquare(const std::array<const float*, kSize * kSize>& pixels,
                                 int64_t channels, float* transformed, Transform transform) {
  // Three independent accumulators hide instruction latency.
  std::array<V, 3> squares = {hn::Zero(Full()), hn::Zero(Full()), hn::Zero(Full())};
  ForEachVector(channels, [&](auto access, int64_t c) SKIFF_LAMBDA {
    std::array<Six, kSize> rows;
    for (size_t y = 0; y < kSize; ++y) {
      std::array<V, kSize> row;
      SKIFF_UNROLL for (size_t x = 0; x < kSize; ++x) {
        row[x] = access.Load(pixels[y * kSize + x] + c);
        squares[x % 3] = hn::MulAdd(row[x], row[x], squares[x % 3]);
      }
      rows[y] = transform(row);
    }
    for (int x = 0; x < kWinogradPatch; ++x) {
      std::array<V, kSize> column;
      SKIFF_UNROLL for (size_t y = 0; y < kSize; ++y) column[y] = rows[y][x];
      const Six result = transform(column);
      SKIFF_UNROLL for (int y = 0; y < kWinogradPatch; ++y) {
        access.Store(result[y], transformed + (y * kWinogradPatch + x) * channels + c);
      }
    }
  });
  return hn::GetLane(hn::SumOfLanes(Full(), hn::Add(hn::Add(squares[0], squares[1]), squares[2])));
}

}  // namespace

float WinogradInput(const WinogradPatch& patch, int64_t channels, float* transformed) {
  return TransformSquare<kWinogradPatch>(patch, channels, transformed,
                                         [](const Six& d) SKIFF_LAMBDA { return TimesB(d); });
}

float WinogradCotangent(const WinogradPixels& pixels, int64_t channels, float* transformed) {
  return TransformSquare<kWinogradTile>(pixels, channels, transformed,
                                        [](const Four& y) SKIFF_LAMBDA { return SpreadByA(y); });
}

void WinogradOutput(const float* products, int64_t channels, const WinogradExtents& extents,
                    const Destination& out) {
  const int64_t rows = extents.rows;
  const int64_t columns = extents.columns;
  const int64_t pixel = extents.pixel_stride;
  ForEachVector(channels, [&](auto access, int64_t c) SKIFF_LAMBDA {
    std::array<Four, kWinogradPatch> down;
    for (int x = 0; x < kWinogradPatch; ++x) {
      Six column;
      SKIFF_UNROLL for (int y = 0; y < kWinogradPatch; ++y) {
        column[y] = access.Load(products + (y * kWinogradPatch + x) * channels + c);
      }
      down[x] = TimesA(column);
    }
    const V bias = out.bias != nullptr ? access.Load(out.bias + c) : hn::Zero(Full());
    for (int64_t y = 0; y < rows; ++y) {
      Four row = TimesA({down[0][y], down[1][y], down[2][y], down[3][y], down[4][y], down[5][y]});
      const int64_t first = y * out.stride + c;
      SKIFF_UNROLL for (int x = 0; x < kWinogradTile; ++x) {
        row[x] = hn::Add(row[x], bias);
        if (out.residual == nullptr || x >= columns) continue;
        row[x] = hn::Add(row[x], access.Load(out.residual + first + x * pixel));
      }
      ActivateInRegisters(Full(), out.activation, row);
      SKIFF_UNROLL for (int x = 0; x < kWinogradTile; ++x) {
        if (x < columns) access.Store(row[x], out.data + first + x * pixel);
      }
    }
  });
  for (int64_t y = 0; y < rows; ++y)
    FinishActivation(out.activation, out.data + y * out.stride, pixel, columns, channels);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(WinogradInput);
HWY_EXPORT(WinogradCotangent);
HWY_EXPORT(WinogradOutput);

// The row of G for a point p is (1, p, p²), divided by the product of its distances to the others.
float WinogradTapWeight(size_t position, size_t tap) {
  const auto element = [](size_t row, size_t power) {
    constexpr std::array<double, 5> kPoints = {0, kWinogradNear, -kWinogradNear, kWinogradFar,
                                               -kWinogradFar};
    if (row == kPoints.size()) return power == 2 ? 1.0 : 0.0;
    double weight = std::array{1.0, kPoints[row], kPoints[row] * kPoints[row]}[power];
    for (size_t other = 0; other < kPoints.size(); ++other) {
      if (other != row) weight /= kPoints[row] - kPoints[other];
    }
    return weight;
  };
  const double weight =
      element(position / kWinogradPatch, tap / 3) * element(position % kWinogradPatch, tap % 3);
  return static_cast<float>(weight + 0.0);  // never -0, which `WeightedSum` takes for a gap
}

float WinogradCotangent(const WinogradPixels& pixels, int64_t channels, float* transformed) {
  return HWY_DYNAMIC_DISPATCH(WinogradCotangent)(pixels, channels, transformed);
}

float WinogradInput(const WinogradPatch& patch, int64_t channels, float* transformed) {
  return HWY_DYNAMIC_DISPATCH(WinogradInput)(patch, channels, transformed);
}

void WinogradOutput(const float* products, int64_t channels, const WinogradExtents& extents,
                    const Destination& out) {
  HWY_DYNAMIC_DISPATCH(WinogradOutput)(products, channels, extents, out);
}

}  // namespace skiff::ops::cpu
#endif
