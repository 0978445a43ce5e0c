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

// One vector of channels in a strip of output pixels, in up to two rows. The second row shares the
// loads of the first, and hides the latency of its sums.
template <typename D, int kSize, int kStride, int kStrip>
struct Strip {
  using Sums = std::array<hn::Vec<D>, kStrip>;

  // Adds an input row, whose pixel `left` is at `row[at]`, to each of `sums` under its row of taps.
  // The padding is at most half the window, so only that many inputs at each end can be outside.
  template <size_t kRows>
  HWY_INLINE void AddRow(const float* row, int64_t at, std::array<const float*, kRows> tap_rows,
                         std::array<Sums*, kRows> sums) const {
    constexpr int kInputs = (kStrip - 1) * kStride + kSize;
    std::array<std::array<hn::Vec<D>, kSize>, kRows> taps;
    SKIFF_UNROLL for (size_t i = 0; i < kRows * kSize; ++i) {
      taps[i / kSize][i % kSize] = hn::LoadU(D(), tap_rows[i / kSize] + i % kSize * pixel);
    }
    SKIFF_UNROLL for (int i = 0; i < kInputs; ++i, at += pixel) {
      if (i < kSize / 2 && left + i < 0) continue;
      if (i >= kInputs - kSize / 2 && left + i >= width) continue;
      const auto input = hn::LoadU(D(), row + at);
      SKIFF_UNROLL for (int p = 0; p < kStrip; ++p) {
        const int kx = i - p * kStride;
        if (kx < 0 || kx >= kSize) continue;
        SKIFF_UNROLL for (size_t r = 0; r < kRows; ++r) {
          (*sums[r])[p] = hn::MulAdd(input, taps[r][kx], (*sums[r])[p]);
        }
      }
    }
  }

  int64_t left, width, pixel;
};

// Convolves the full vectors of `channels`, in all rows of the strip that starts at `column`.
template <typename D, int kSize, int kStride, int kStrip>
HWY_NOINLINE void ConvolveStrip(const DepthwiseSource& source, const Destination& destination,
                                int64_t column, Interval channels) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kPairsRows = hn::MaxLanes(D()) == kLanes && 2 * (kStrip + kSize) < kRegisters;
  const DepthwiseSource s = source;  // Copies, which the stores cannot alias.
  const Destination out = destination;
  const int64_t pixel = s.in.channels;
  const Strip<D, kSize, kStride, kStrip> strip{column * kStride - s.x.pad, s.in.width, pixel};
  for (int64_t row = s.rows.begin; row < s.rows.end;) {
    const bool is_pair = kPairsRows && row + 1 < s.rows.end && s.y.stride < s.y.size;
    const int64_t first = ((row - s.rows.begin) * s.width + column) * out.stride;
    // The input rows of the upper and the lower window.
    const int64_t top = s.y.Source(row, 0);
    const int64_t lower_top = top + s.y.stride;
    const Interval upper = Interval{top, top + s.y.size}.Clip(s.in.height);
    const Interval lower = Interval{lower_top, lower_top + s.y.size}.Clip(s.in.height);
    for (int64_t c = channels.begin; c < channels.end; c += kStep) {
      const auto at = [&](int64_t y) { return (y * s.in.width + strip.left) * pixel + c; };
      const auto taps = [&](int64_t ky) { return s.filter + ky * kSize * pixel + c; };
      const auto bias = out.bias != nullptr ? hn::LoadU(D(), out.bias + c) : hn::Zero(D());
      std::array<hn::Vec<D>, kStrip> above;
      SKIFF_UNROLL for (auto& sum : above) sum = bias;
      int64_t y = upper.begin;
      for (const int64_t end = is_pair ? std::min(upper.end, lower.begin) : upper.end; y < end; ++y)
        strip.template AddRow<1>(s.image, at(y), {taps(y - top)}, {&above});
      if constexpr (kPairsRows) {
        if (is_pair) {
          std::array<hn::Vec<D>, kStrip> below;
          SKIFF_UNROLL for (auto& sum : below) sum = bias;
          for (; y < upper.end; ++y) {
            strip.template AddRow<2>(s.image, at(y), {taps(y - top), taps(y - lower_top)},
                                     {&above, &below});
          }
          for (; y < lower.end; ++y)
            strip.template AddRow<1>(s.image, at(y), {taps(y - lower_top)}, {&below});
          StoreSums(Whole<D>(), below, out, first + s.width * out.stride + c);
        }
      }
      StoreSums(Whole<D>(), above, out, first + c);
    }
    row += is_pair ? 2 : 1;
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

// Adds one row of any window to the sums of kStrip output pixels from `column` on. `row` and
// `taps` start at the vector's channel.
template <size_t kStrip, typename Access>
HWY_INLINE void AddAnyTaps(const DepthwiseSource& s, Access access, const float* row,
                           const float* taps, int64_t column,
                           std::array<hn::Vec<Full>, kStrip>& sums) {
  const int64_t pixel = s.in.channels;
  const int64_t step = s.x.stride * pixel;
  for (int64_t kx = 0, x = s.x.Source(column, 0); kx < s.x.size; ++kx, x += s.x.dilation) {
    const auto tap = access.Load(taps + kx * pixel);
    const auto add = [&](int64_t p) SKIFF_LAMBDA {
      sums[p] = hn::MulAdd(access.Load(row + (x * pixel + p * step)), tap, sums[p]);
    };
    if (x >= 0 && x + int64_t{kStrip - 1} * s.x.stride < s.in.width) {
      SKIFF_UNROLL for (int64_t p = 0; p < int64_t{kStrip}; ++p) add(p);
    } else {
      SKIFF_UNROLL for (int64_t p = 0; p < int64_t{kStrip}; ++p) {
        if (const int64_t at = x + p * s.x.stride; at >= 0 && at < s.in.width) add(p);
      }
    }
  }
}

// Convolves with any window, starting at channel `first`. It loads an input for each product.
template <size_t kStrip>
void ConvolveAnyStrips(const DepthwiseSource& source, const Destination& destination,
                       int64_t first) {
  const DepthwiseSource s = source;  // Copies, which the stores cannot alias.
  const Destination out = destination;
  const int64_t pixel = s.in.channels;
  ForEachPiece(s.width, kStrip, [&](int64_t column) SKIFF_LAMBDA {
    ForEachVector(pixel - first, [&](auto access, int64_t i) SKIFF_LAMBDA {
      const int64_t c = first + i;
      for (int64_t row = s.rows.begin; row < s.rows.end; ++row) {
        std::array<hn::Vec<Full>, kStrip> sums;
        const auto bias = out.bias != nullptr ? access.Load(out.bias + c) : hn::Zero(Full());
        SKIFF_UNROLL for (auto& sum : sums) sum = bias;
        for (int64_t ky = 0; ky < s.y.size; ++ky) {
          const int64_t y = s.y.Source(row, ky);
          if (y < 0 || y >= s.in.height) continue;
          AddAnyTaps(s, access, s.image + y * s.in.width * pixel + c,
                     s.filter + ky * s.x.size * pixel + c, column, sums);
        }
        StoreSums(access, sums, out, ((row - s.rows.begin) * s.width + column) * out.stride + c);
      }
    });
  });
}

}  // namespace

void DepthwiseRows(const DepthwiseSource& source, const Destination& out) {
  int64_t done = 0;
  if (source.x.dilation == 1 && source.y.dilation == 1 && source.width >= kNarrowStrip) {
    done = ConvolveStrips<3, 1>(source, out) + ConvolveStrips<3, 2>(source, out) +
           ConvolveStrips<5, 1>(source, out) + ConvolveStrips<5, 2>(source, out) +
           ConvolveStrips<7, 1>(source, out);
  }
  if (done < source.in.channels) {
    source.width >= kWideStrip ? ConvolveAnyStrips<kWideStrip>(source, out, done)
                               : ConvolveAnyStrips<1>(source, out, done);
  }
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
