#include "operators/cpu/pool.h"

#include <limits>

#include "operators/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/pool.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// The greater of two numbers, or NaN if either is.
HWY_INLINE V MaxOrNaN(V a, V b) { return hn::IfThenElse(hn::Eq(a, a), BoundBelow(b, a), a); }

template <typename Combine>
HWY_INLINE void Reduce(const Pixels& pixels, V identity, Combine combine, float scale, float* out) {
  const int64_t step = pixels.channels;
  ForEachVector(pixels.channels, [&](auto access, int64_t c) SKIFF_LAMBDA {
    // Four independent accumulators hide instruction latency.
    std::array<V, 4> partial = {identity, identity, identity, identity};
    for (int64_t y = 0; y < pixels.rows; ++y) {
      const float* row = pixels.corner + y * pixels.row_stride + c;
      int64_t x = 0;
      for (; x + 4 <= pixels.columns; x += 4) {
        SKIFF_UNROLL for (int i = 0; i < 4; ++i) {
          partial[i] = combine(access.Load(row + (x + i) * step), partial[i]);
        }
      }
      for (; x < pixels.columns; ++x) partial[0] = combine(access.Load(row + x * step), partial[0]);
    }
    const V result = combine(combine(partial[0], partial[1]), combine(partial[2], partial[3]));
    access.Store(hn::Mul(result, hn::Set(Full(), scale)), out + c);
  });
}

template <typename Combine>
HWY_INLINE void Reduce(const PoolWindows& windows, V identity, Combine combine, float scale,
                       float* out) {
  constexpr int64_t kAhead = 1024;
  Pixels pixels = windows.first;
  for (int64_t i = 0; i < windows.count; ++i, pixels.corner += windows.step) {
    for (int64_t y = 0; y < pixels.rows; ++y)
      Prefetch(pixels.corner, y * pixels.row_stride + kAhead, windows.step);
    Reduce(pixels, identity, combine, scale, out + i * pixels.channels);
  }
}

// Calls `function(offset)` for each pixel, in row-major order.
template <typename Function>
HWY_INLINE void ForEachPixel(const Pixels& pixels, Function function) {
  for (int64_t y = 0; y < pixels.rows; ++y) {
    for (int64_t x = 0; x < pixels.columns; ++x)
      function(y * pixels.row_stride + x * pixels.channels);
  }
}

}  // namespace

void SumPixels(const PoolWindows& windows, float scale, float* out) {
  Reduce(
      windows, hn::Zero(Full()), [](V a, V b) SKIFF_LAMBDA { return hn::Add(a, b); }, scale, out);
}

void MaxPixels(const PoolWindows& windows, bool skips_nan, float* out) {
  const V lowest = hn::Set(Full(), std::numeric_limits<float>::lowest());
  if (skips_nan) {
    Reduce(windows, lowest, [](V a, V b) SKIFF_LAMBDA { return BoundBelow(b, a); }, 1, out);
  } else {
    Reduce(windows, lowest, [](V a, V b) SKIFF_LAMBDA { return MaxOrNaN(a, b); }, 1, out);
  }
}

void AddToPixels(const Pixels& pixels, const float* cotangent, float scale, float* gradient) {
  ForEachVector(pixels.channels, [&](auto access, int64_t c) SKIFF_LAMBDA {
    const V share = hn::Mul(access.Load(cotangent + c), hn::Set(Full(), scale));
    ForEachPixel(pixels, [&](int64_t at) SKIFF_LAMBDA {
      access.Store(hn::Add(access.Load(gradient + at + c), share), gradient + at + c);
    });
  });
}

void AddToMaxPixels(const Pixels& pixels, const float* cotangent, float* gradient) {
  ForEachVector(pixels.channels, [&](auto access, int64_t c) SKIFF_LAMBDA {
    V maximum = hn::Set(Full(), std::numeric_limits<float>::lowest());
    ForEachPixel(pixels, [&](int64_t at) SKIFF_LAMBDA {
      maximum = MaxOrNaN(access.Load(pixels.corner + at + c), maximum);
    });
    V unspent = access.Load(cotangent + c);
    ForEachPixel(pixels, [&](int64_t at) SKIFF_LAMBDA {
      const auto wins = hn::Eq(access.Load(pixels.corner + at + c), maximum);
      access.Store(hn::Add(access.Load(gradient + at + c), hn::IfThenElseZero(wins, unspent)),
                   gradient + at + c);
      unspent = hn::IfThenZeroElse(wins, unspent);
    });
  });
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(SumPixels);
HWY_EXPORT(MaxPixels);
HWY_EXPORT(AddToPixels);
HWY_EXPORT(AddToMaxPixels);

void SumPixels(const PoolWindows& windows, float scale, float* out) {
  HWY_DYNAMIC_DISPATCH(SumPixels)(windows, scale, out);
}

void MaxPixels(const PoolWindows& windows, bool skips_nan, float* out) {
  HWY_DYNAMIC_DISPATCH(MaxPixels)(windows, skips_nan, out);
}

void AddToPixels(const Pixels& pixels, const float* cotangent, float scale, float* gradient) {
  HWY_DYNAMIC_DISPATCH(AddToPixels)(pixels, cotangent, scale, gradient);
}

void AddToMaxPixels(const Pixels& pixels, const float* cotangent, float* gradient) {
  HWY_DYNAMIC_DISPATCH(AddToMaxPixels)(pixels, cotangent, gradient);
}

}  // namespace skiff::ops::cpu
#endif
