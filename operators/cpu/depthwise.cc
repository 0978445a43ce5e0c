#include "operators/cpu/depthwise.h"

#include <algorithm>

#include "operators/cpu/denormals.h"
#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/depthwise.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// Output pixels per strip. Neighbours share most of their input, so a strip loads each input once
// for up to five multiplications; eight sums and five taps fit even 16 registers. Strips of seven
// cover the widths that come from halving 224.
constexpr int kWideStrip = 8;
constexpr int kNarrowStrip = 7;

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

// Accumulates one vector of channels for the strip of output pixels that starts at (row, column).
// The padding is at most half the window, so only that many inputs at each end can be outside the
// image.
template <typename D, int kSize, int kStride, int kStrip>
HWY_INLINE void AddWindows(const DepthwiseSource& s, int64_t row, int64_t column, int64_t c,
                           std::array<hn::Vec<D>, kStrip>& sums) {
  constexpr int kInputs = (kStrip - 1) * kStride + kSize;
  const int64_t pixel = s.in.channels;
  const int64_t top = row * s.y.stride - s.y.pad;
  const int64_t left = column * kStride - s.x.pad;
  const int64_t end = std::min(s.y.size, s.in.height - top);
  for (int64_t ky = std::max<int64_t>(0, -top); ky < end; ++ky) {
    std::array<hn::Vec<D>, kSize> taps;
    SKIFF_UNROLL for (int kx = 0; kx < kSize; ++kx) {
      taps[kx] = hn::LoadU(D(), s.filter + (ky * kSize + kx) * pixel + c);
    }
    int64_t at = ((top + ky) * s.in.width + left) * pixel + c;
    SKIFF_UNROLL for (int i = 0; i < kInputs; ++i, at += pixel) {
      if (i < kSize / 2 && left + i < 0) continue;
      if (i >= kInputs - kSize / 2 && left + i >= s.in.width) continue;
      const auto input = hn::LoadU(D(), s.image + at);
      SKIFF_UNROLL for (int p = 0; p < kStrip; ++p) {
        const int kx = i - p * kStride;
        if (kx >= 0 && kx < kSize) sums[p] = hn::MulAdd(input, taps[kx], sums[p]);
      }
    }
  }
}

// Convolves the full vectors of `channels`, in all rows of the strip that starts at `column`.
template <typename D, int kSize, int kStride, int kStrip>
HWY_NOINLINE void ConvolveStrip(const DepthwiseSource& source, const Destination& destination,
                                int64_t column, Interval channels) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const DepthwiseSource s = source;  // Copies, which the stores cannot alias.
  const Destination out = destination;
  for (int64_t row = s.rows.begin; row < s.rows.end; ++row) {
    const int64_t first = ((row - s.rows.begin) * s.width + column) * out.stride;
    for (int64_t c = channels.begin; c < channels.end; c += kStep) {
      std::array<hn::Vec<D>, kStrip> sums;
      const auto bias = out.bias != nullptr ? hn::LoadU(D(), out.bias + c) : hn::Zero(D());
      SKIFF_UNROLL for (auto& sum : sums) sum = bias;
      AddWindows<D, kSize, kStride, kStrip>(s, row, column, c, sums);
      StoreSums(Whole<D>(), sums, out, first + c);
    }
  }
}

// Convolves the rows strip by strip, for the full vectors that start at channel `first`. Returns
// the first channel that is left over.
template <typename D, int kSize, int kStride>
int64_t ConvolveStrips(const DepthwiseSource& s, const Destination& out, int64_t first) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t end = first + (s.in.channels - first) / kStep * kStep;
  const int64_t strips = DivideUp(s.width, kWideStrip);
  const bool narrow = strips * kNarrowStrip >= s.width || s.width % kNarrowStrip == 0;
  const int64_t strip = narrow ? kNarrowStrip : kWideStrip;
  const auto convolve = narrow ? ConvolveStrip<D, kSize, kStride, kNarrowStrip>
                               : ConvolveStrip<D, kSize, kStride, kWideStrip>;
  if (end > first) {
    ForEachPiece(s.width, strip, [&](int64_t column) { convolve(s, out, column, {first, end}); });
  }
  return end;
}

template <int kSize, int kStride>
int64_t ConvolveStrips(const DepthwiseSource& s, const Destination& out) {
  const int64_t overhang = s.x.Source(s.width - 1, kSize - 1) + 1 - s.in.width;
  if (s.x.size != kSize || s.x.stride != kStride || std::max(s.x.pad, overhang) > kSize / 2)
    return 0;
  const int64_t done = ConvolveStrips<Full, kSize, kStride>(s, out, 0);
  if constexpr (kHasHalf) return ConvolveStrips<Half, kSize, kStride>(s, out, done);
  return done;
}

// Convolves one pixel at a time, with any window, starting at channel `first`.
void ConvolvePixels(const DepthwiseSource& s, const Destination& out, int64_t row, int64_t first) {
  const int64_t pixel = s.in.channels;
  for (int64_t column = 0; column < s.width; ++column) {
    ForEachVector(pixel - first, [&](auto access, int64_t i) SKIFF_LAMBDA {
      const int64_t c = first + i;
      std::array sum = {out.bias != nullptr ? access.Load(out.bias + c) : hn::Zero(Full())};
      for (int64_t ky = 0; ky < s.y.size; ++ky) {
        const int64_t h = s.y.Source(row, ky);
        for (int64_t kx = 0; kx < s.x.size; ++kx) {
          const int64_t w = s.x.Source(column, kx);
          if (!s.in.Contains(h, w)) continue;
          const auto tap = access.Load(s.filter + (ky * s.x.size + kx) * pixel + c);
          sum[0] = hn::MulAdd(access.Load(s.image + (h * s.in.width + w) * pixel + c), tap, sum[0]);
        }
      }
      StoreSums(access, sum, out, ((row - s.rows.begin) * s.width + column) * out.stride + c);
    });
  }
}

}  // namespace

void DepthwiseRows(const DepthwiseSource& source, const Destination& out) {
  int64_t done = 0;
  if (source.x.dilation == 1 && source.y.dilation == 1 && source.width >= kNarrowStrip) {
    done = ConvolveStrips<3, 1>(source, out) + ConvolveStrips<3, 2>(source, out) +
           ConvolveStrips<5, 1>(source, out) + ConvolveStrips<5, 2>(source, out);
  }
  for (int64_t row = source.rows.begin; done < source.in.channels && row < source.rows.end; ++row)
    ConvolvePixels(source, out, row, done);
  FinishActivation(out.activation, out.data, out.stride, source.rows.size() * source.width,
                   source.in.channels);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(DepthwiseRows);

void DepthwiseRows(const DepthwiseSource& source, const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(DepthwiseRows)(source, out);
}

}  // namespace skiff::ops::cpu
#endif
