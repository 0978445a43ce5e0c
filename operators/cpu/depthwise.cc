#include "operators/cpu/depthwise.h"

#include <algorithm>

#include "operators/common/arithmetic.h"
#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/depthwise.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// Output pixels per strip. Neighbours share most of their input, so a strip loads each input once
// for up to five multiplications; eight sums and five taps fit even 16 registers.
constexpr int kStrip = 8;
// An image of up to this many is still in the L2 cache from the layer before.
constexpr int64_t kCachedFloats = 1 << 17;

// The rows of the window that are on the image.
Interval TapRows(const DepthwiseSource& s) {
  const int64_t top = s.y.Source(s.row, 0);
  return Interval{DivideUp(std::max<int64_t>(0, -top), s.y.dilation),
                  DivideUp(std::max<int64_t>(0, s.in.height - top), s.y.dilation)}
      .Clip(s.y.size);
}

template <typename Access, size_t kPixels>
HWY_INLINE void StoreSums(Access access, std::array<hn::Vec<typename Access::Tag>, kPixels>& sums,
                          const Destination& out, int64_t offset) {
  const int64_t stride = out.stride;
  if (out.residual != nullptr) {
    const float* residual = out.residual + offset;
    SKIFF_UNROLL for (size_t p = 0; p < kPixels; ++p) {
      sums[p] = hn::Add(sums[p], access.Load(residual + static_cast<int64_t>(p) * stride));
    }
  }
  ActivateInRegisters(typename Access::Tag(), out.activation, sums);
  float* data = out.data + offset;
  SKIFF_UNROLL for (size_t p = 0; p < kPixels; ++p) {
    access.Store(sums[p], data + static_cast<int64_t>(p) * stride);
  }
}

// The strip from `column` on, for the whole vectors of `channels`. With kEdge, it checks which
// input columns are on the image.
template <typename D, int kSize, int kStride, bool kEdge>
HWY_NOINLINE void ConvolveStrip(const DepthwiseSource& s, const Destination& out, Interval rows,
                                int64_t column, Interval channels) {
  constexpr int kInputs = (kStrip - 1) * kStride + kSize;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t pixel = s.in.channels;
  const int64_t left = s.x.Source(column, 0);
  const int64_t first_input = -left;
  const int64_t end_input = s.in.width - left;

  for (int64_t c = channels.begin; c < channels.end; c += kStep) {
    std::array<hn::Vec<D>, kStrip> sums;
    const auto bias = out.bias != nullptr ? hn::LoadU(D(), out.bias + c) : hn::Zero(D());
    SKIFF_UNROLL for (auto& sum : sums) sum = bias;

    for (int64_t ky = rows.begin; ky < rows.end; ++ky) {
      std::array<hn::Vec<D>, kSize> taps;
      SKIFF_UNROLL for (int kx = 0; kx < kSize; ++kx) {
        taps[kx] = hn::LoadU(D(), s.filter + (ky * kSize + kx) * pixel + c);
      }
      int64_t at = (s.y.Source(s.row, ky) * s.in.width + left) * pixel + c;
      SKIFF_UNROLL for (int i = 0; i < kInputs; ++i, at += pixel) {
        if (kEdge && (i < first_input || i >= end_input)) continue;
        const auto input = hn::LoadU(D(), s.image + at);
        SKIFF_UNROLL for (int p = 0; p < kStrip; ++p) {
          const int kx = i - p * kStride;
          if (kx >= 0 && kx < kSize) sums[p] = hn::MulAdd(input, taps[kx], sums[p]);
        }
      }
    }
    StoreSums(Whole<D>(), sums, out, column * out.stride + c);
  }
}

// A strip walks its input by channel, which hides from the hardware that it is read in order. So
// this asks for the pixels that the same strip of the next row will be the first to read.
template <int kStride>
HWY_INLINE void PrefetchBelow(const DepthwiseSource& s, int64_t column) {
  constexpr int64_t kLine = 16;
  const int64_t end = std::min(s.y.Source(s.row + 1, s.y.size - 1) + 1, s.in.height);
  const int64_t first = column * kStride * s.in.channels;
  const int64_t last = std::min((column + kStrip) * kStride, s.in.width) * s.in.channels;
  for (int64_t y = std::max<int64_t>(0, s.y.Source(s.row, s.y.size - 1) + 1); y < end; ++y) {
    const float* line = s.image + y * s.in.width * s.in.channels;
    for (int64_t i = first; i < last; i += kLine) __builtin_prefetch(line + i, 0, 2);
  }
}

// Covers the row in strips, for the whole vectors from channel `first` on. Returns the first
// channel that is left over.
template <typename D, int kSize, int kStride>
int64_t ConvolveStrips(const DepthwiseSource& s, const Destination& out, int64_t first) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const Interval channels{first, first + (s.in.channels - first) / kStep * kStep};
  if (channels.size() == 0) return first;
  const Interval rows = TapRows(s);
  const bool is_large = first == 0 && s.in.height * s.in.width * s.in.channels > kCachedFloats;
  for (int64_t next = 0; next < s.width; next += kStrip) {
    const int64_t column = std::min(next, s.width - kStrip);  // The last strip steps back to fit.
    if (is_large) PrefetchBelow<kStride>(s, next);
    if (s.x.Source(column, 0) >= 0 && s.x.Source(column + kStrip - 1, kSize - 1) < s.in.width) {
      ConvolveStrip<D, kSize, kStride, false>(s, out, rows, column, channels);
    } else {
      ConvolveStrip<D, kSize, kStride, true>(s, out, rows, column, channels);
    }
  }
  return channels.end;
}

template <int kSize, int kStride>
int64_t ConvolveStrips(const DepthwiseSource& s, const Destination& out) {
  if (s.x.size != kSize || s.x.stride != kStride) return 0;
  const int64_t done = ConvolveStrips<Full, kSize, kStride>(s, out, 0);
  if constexpr (kHasHalf) return ConvolveStrips<Half, kSize, kStride>(s, out, done);
  return done;
}

// Any window, a pixel at a time, from channel `first` on.
void ConvolvePixels(const DepthwiseSource& s, const Destination& out, int64_t first) {
  const Interval rows = TapRows(s);
  const int64_t pixel = s.in.channels;
  for (int64_t column = 0; column < s.width; ++column) {
    ForEachVector(pixel - first, [&](auto access, int64_t i) SKIFF_LAMBDA {
      const int64_t c = first + i;
      std::array sum = {out.bias != nullptr ? access.Load(out.bias + c) : hn::Zero(Full())};
      for (int64_t ky = rows.begin; ky < rows.end; ++ky) {
        const float* line = s.image + s.y.Source(s.row, ky) * s.in.width * pixel + c;
        for (int64_t kx = 0; kx < s.x.size; ++kx) {
          const int64_t w = s.x.Source(column, kx);
          if (w < 0 || w >= s.in.width) continue;
          const auto tap = access.Load(s.filter + (ky * s.x.size + kx) * pixel + c);
          sum[0] = hn::MulAdd(access.Load(line + w * pixel), tap, sum[0]);
        }
      }
      StoreSums(access, sum, out, column * out.stride + c);
    });
  }
}

}  // namespace

void DepthwiseRow(const DepthwiseSource& source, const Destination& out) {
  int64_t done = 0;
  if (source.x.dilation == 1 && source.width >= kStrip) {
    done = ConvolveStrips<3, 1>(source, out) + ConvolveStrips<3, 2>(source, out) +
           ConvolveStrips<5, 1>(source, out) + ConvolveStrips<5, 2>(source, out);
  }
  if (done < source.in.channels) ConvolvePixels(source, out, done);
  FinishLogistic(out.activation, out.data, out.stride, source.width, source.in.channels);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(DepthwiseRow);

void DepthwiseRow(const DepthwiseSource& source, const Destination& out) {
  HWY_DYNAMIC_DISPATCH(DepthwiseRow)(source, out);
}

}  // namespace skiff::ops::cpu
#endif
