#pragma once

#include "operators/common/image.h"

namespace skiff::ops {

struct ConvGeometry {
  Image in, out;
  Window y, x;
  int64_t groups;

  SKIFF_HOST_DEVICE int64_t taps() const { return y.size * x.size; }
  SKIFF_HOST_DEVICE int64_t group_inputs() const { return in.channels / groups; }
  SKIFF_HOST_DEVICE int64_t group_outputs() const { return out.channels / groups; }
  ConvGeometry Reversed() const { return {out, in, y, x, groups}; }

  // For a transposed convolution, whose windows lie on the output: calls `visit(h, w, tap)` for
  // each input pixel whose window covers the output pixel (row, column).
  template <typename Visit>
  SKIFF_HOST_DEVICE void ForEachContributor(int64_t row, int64_t column, Visit visit) const {
    for (int64_t ky = 0; ky < y.size; ++ky) {
      const int64_t down = row - y.Source(0, ky);
      if (down % y.stride != 0) continue;
      for (int64_t kx = 0; kx < x.size; ++kx) {
        const int64_t across = column - x.Source(0, kx);
        if (across % x.stride != 0 || !in.Contains(down / y.stride, across / x.stride)) continue;
        visit(down / y.stride, across / x.stride, ky * x.size + kx);
      }
    }
  }
};

// The filter is [outputs, inputs per group, height, width].
struct ConvBody : ConvGeometry {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* input, const T* filter, const T* bias,
                                    T* output) const {
    const Image::Position at = out.Locate(i);
    const int64_t inputs = group_inputs();
    const int64_t first_input = at.c / group_outputs() * inputs;
    double sum = bias != nullptr ? double{bias[at.c]} : 0;
    for (int64_t ky = 0; ky < y.size; ++ky) {
      for (int64_t kx = 0; kx < x.size; ++kx) {
        const int64_t h = y.Source(at.y, ky);
        const int64_t w = x.Source(at.x, kx);
        if (!in.Contains(h, w)) continue;
        for (int64_t c = 0; c < inputs; ++c) {
          sum += double{input[in.Offset(at.n, first_input + c, h, w)]} *
                 filter[((at.c * inputs + c) * y.size + ky) * x.size + kx];
        }
      }
    }
    output[i] = static_cast<T>(sum);
  }
};

// The filter is [inputs, outputs per group, height, width].
struct ConvTransposeBody : ConvGeometry {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* input, const T* filter, const T* bias,
                                    T* output) const {
    const Image::Position at = out.Locate(i);
    const int64_t inputs = group_inputs();
    const int64_t outputs = group_outputs();
    const int64_t first_input = at.c / outputs * inputs;
    double sum = bias != nullptr ? double{bias[at.c]} : 0;
    ForEachContributor(at.y, at.x, [&](int64_t h, int64_t w, int64_t tap) {
      for (int64_t c = first_input; c < first_input + inputs; ++c) {
        sum += double{input[in.Offset(at.n, c, h, w)]} *
               filter[(c * outputs + at.c % outputs) * taps() + tap];
      }
    });
    output[i] = static_cast<T>(sum);
  }
};

// One element of the gradient of `ConvBody`'s filter.
struct FilterGradBody : ConvGeometry {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* input, const T* cotangent,
                                    T* gradient) const {
    const int64_t output = i / (group_inputs() * taps());
    const int64_t c = output / group_outputs() * group_inputs() + i / taps() % group_inputs();
    double sum = 0;
    for (int64_t n = 0; n < out.batch; ++n) {
      for (int64_t row = 0; row < out.height; ++row) {
        for (int64_t column = 0; column < out.width; ++column) {
          const int64_t h = y.Source(row, i / x.size % y.size);
          const int64_t w = x.Source(column, i % x.size);
          // As in Paddle, the padding is multiplied too, so an infinite cotangent gives NaN there.
          const double pixel = in.Contains(h, w) ? double{input[in.Offset(n, c, h, w)]} : 0;
          sum += pixel * cotangent[out.Offset(n, output, row, column)];
        }
      }
    }
    gradient[i] = static_cast<T>(sum);
  }
};

// Pads or crops: the image `from` lies in `to` with its corner at (top, left), among zeros.
struct ReframeBody {
  Image from, to;
  int64_t top, left;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* source, T* target) const {
    const Image::Position at = to.Locate(i);
    const int64_t h = at.y - top;
    const int64_t w = at.x - left;
    target[i] = from.Contains(h, w) ? source[from.Offset(at.n, at.c, h, w)] : T{};
  }
};

}  // namespace skiff::ops
