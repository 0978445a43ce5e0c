#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "operators/common/arithmetic.h"
#include "operators/common/image.h"

namespace skiff::ops {

template <typename T>
SKIFF_HOST_DEVICE constexpr Arithmetic<T> LowestOf() {
  return std::is_same_v<T, Float16> ? -65504 : std::numeric_limits<Arithmetic<T>>::lowest();
}

struct PoolBody {
  // The input rectangle that one output element pools.
  struct Patch {
    Interval rows, columns;
    int64_t divisor;  // of an average; never 0
  };

  Image in, out;
  Window y, x;
  bool average, adaptive, exclusive;
  // Paddle 1 divides an inclusive average by the size of the window, however far that overhangs.
  bool counts_overhang = false;
  // Whether a maximum ignores NaN. Otherwise a NaN in the window is the result.
  bool skips_nan = false;

  // Returns the window along one axis, including padding. As in Paddle, it extends past the end by
  // at most the leading padding, unless `counts_overhang` is set.
  SKIFF_HOST_DEVICE Interval Span(const Window& window, int64_t at, int64_t input,
                                  int64_t output) const {
    if (adaptive) return PartOf(input, output, at);
    const int64_t begin = window.Source(at, 0);
    const int64_t limit = input + window.pad;
    return {begin, counts_overhang || begin + window.size < limit ? begin + window.size : limit};
  }

  SKIFF_HOST_DEVICE Patch PatchAt(int64_t row, int64_t column) const {
    const Interval rows = Span(y, row, in.height, out.height);
    const Interval columns = Span(x, column, in.width, out.width);
    Patch patch{rows.Clip(in.height), columns.Clip(in.width), rows.size() * columns.size()};
    if (exclusive) patch.divisor = patch.rows.size() * patch.columns.size();
    if (patch.divisor == 0) patch.divisor = 1;
    return patch;
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* input, T* output) const {
    const Image::Position at = out.Locate(i);
    const Patch patch = PatchAt(at.y, at.x);
    double sum = 0;
    Arithmetic<T> maximum = LowestOf<T>();
    for (int64_t h = patch.rows.begin; h < patch.rows.end; ++h) {
      for (int64_t w = patch.columns.begin; w < patch.columns.end; ++w) {
        const Arithmetic<T> value = input[in.Offset(at.n, at.c, h, w)];
        sum += value;
        if (value > maximum || (!skips_nan && std::isnan(value))) maximum = value;
      }
    }
    output[i] = static_cast<T>(average ? sum / static_cast<double>(patch.divisor) : maximum);
  }
};

// For each output element, the offset of the first maximum in its window, or -1 if there is none
// or it is NaN.
struct PoolArgmaxBody : PoolBody {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* input, int64_t* argmax) const {
    const Image::Position at = out.Locate(i);
    const Patch patch = PatchAt(at.y, at.x);
    int64_t best = -1;
    bool has_nan = false;
    for (int64_t h = patch.rows.begin; h < patch.rows.end; ++h) {
      for (int64_t w = patch.columns.begin; w < patch.columns.end; ++w) {
        const int64_t offset = in.Offset(at.n, at.c, h, w);
        const bool wins = best < 0 ? input[offset] >= LowestOf<T>() : input[offset] > input[best];
        if (wins) best = offset;
        has_nan = has_nan || std::isnan(Arithmetic<T>{input[offset]});
      }
    }
    argmax[i] = has_nan && !skips_nan ? -1 : best;
  }
};

// Turns such an offset into h × W + w. Whatever the layout, `mask` is NCHW.
struct PoolMaskBody : PoolBody {
  template <typename Index>
  SKIFF_HOST_DEVICE void operator()(int64_t i, Index* mask, const int64_t* argmax) const {
    const Image::Position at = out.Locate(i);
    const Image::Position best = in.Locate(argmax[i]);
    mask[((at.n * out.channels + at.c) * out.height + at.y) * out.width + at.x] =
        static_cast<Index>(argmax[i] < 0 ? -1 : best.y * in.width + best.x);
  }
};

// For each input element, the sum over the windows that hold it. An average has no `argmax`.
struct PoolGradBody : PoolBody {
  // Returns a range that includes every window containing `at` along one axis.
  SKIFF_HOST_DEVICE Interval Near(const Window& window, int64_t at, int64_t input,
                                  int64_t output) const {
    if (adaptive) return PartOf(output, input, at);
    const int64_t padded = at + window.pad;
    return Interval{(padded - window.size) / window.stride, padded / window.stride + 1}.Clip(
        output);
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* cotangent, const int64_t* argmax,
                                    T* gradient) const {
    const Image::Position at = in.Locate(i);
    double sum = 0;
    const Interval rows = Near(y, at.y, in.height, out.height);
    const Interval columns = Near(x, at.x, in.width, out.width);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (!Span(y, row, in.height, out.height).Contains(at.y)) continue;
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        if (!Span(x, column, in.width, out.width).Contains(at.x)) continue;
        const int64_t window = out.Offset(at.n, at.c, row, column);
        if (average) {
          sum += cotangent[window] / static_cast<double>(PatchAt(row, column).divisor);
        } else if (argmax[window] == i) {
          sum += cotangent[window];
        }
      }
    }
    gradient[i] = static_cast<T>(sum);
  }
};

// The first maximum in a window of a volume, passing over NaN, and its position there or -1.
struct WindowMaximumBody {
  std::array<int64_t, 3> in, out;  // depth, height and width

  // `windows` has the range of each output along the depth, then the height, and then the width.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const Interval* windows, T* maxima,
                                    int32_t* mask) const {
    const Interval planes = windows[i / (out[1] * out[2]) % out[0]];
    const Interval rows = windows[out[0] + i / out[2] % out[1]];
    const Interval columns = windows[out[0] + out[1] + i % out[2]];
    const T* volume = x + i / (out[0] * out[1] * out[2]) * in[0] * in[1] * in[2];
    int64_t best = -1;
    for (int64_t d = planes.begin; d < planes.end; ++d) {
      for (int64_t h = rows.begin; h < rows.end; ++h) {
        for (int64_t w = columns.begin; w < columns.end; ++w) {
          const int64_t at = (d * in[1] + h) * in[2] + w;
          if (best < 0 ? volume[at] >= LowestOf<T>() : volume[at] > volume[best]) best = at;
        }
      }
    }
    maxima[i] = best < 0 ? LowestOf<T>() : volume[best];
    if (mask != nullptr) mask[i] = static_cast<int32_t>(best);
  }
};

struct PickBody {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const int64_t* offsets, T* out) const {
    out[i] = offsets[i] < 0 ? T{} : x[offsets[i]];
  }
};

// The slopes repeat cyclically, and each applies to `inner` consecutive elements.
struct PreluBody {
  AroundAxis slopes;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* alpha, T* out) const {
    out[i] = x[i] > 0 ? x[i] : alpha[i / slopes.inner % slopes.size] * x[i];
  }
};

}  // namespace skiff::ops
