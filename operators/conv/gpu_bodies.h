// Channels-last convolutions whose sums are too short for a library to gain from: depthwise ones,
// and those of a picture's few channels. They need no planning, and apply the whole epilogue.

#pragma once

#include "operators/common/activation.h"
#include "operators/common/narrow.h"
#include "operators/common/pack.h"

namespace skiff::ops {

// An item is a pack of channels of `kPixels` neighbouring output pixels, which share each weight.
// The filter is [height, width, inputs per group, outputs].
template <bool kDepthwise>
struct DirectConvBody {
  static constexpr int kPixels = kDepthwise ? 2 : 4;

  struct Axis {
    int input, output, window, stride, dilation, pad;
  };

  ChannelPacks strips;  // over the output, with a strip of `kPixels` in place of a pixel
  Axis y, x;
  int inputs;
  Activation activation;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* output, const T* input, const T* filter,
                                    const T* bias, const T* residual) const {
    constexpr int kCount = kPackOf<T>;
    using Sums = Pack<float, kCount>;
    const ChannelPacks::Item at = strips.Locate(i);
    const int outputs = strips.channels.length();
    const int depth = kDepthwise ? 1 : inputs;
    const auto load = [&](const T* from) { return Widened(LoadPack<kCount>(from, at.left)); };

    Pack<Sums, kPixels> sums{};
    for (int ky = 0; ky < y.window; ++ky) {
      const int row = at.y * y.stride - y.pad + ky * y.dilation;
      if (row < 0 || row >= y.input) continue;
      const T* line = input + (at.n * y.input + row) * x.input * inputs;
      for (int kx = 0; kx < x.window; ++kx) {
        for (int c = 0; c < depth; ++c) {
          const Sums weights =
              load(filter + ((ky * x.window + kx) * depth + c) * outputs + at.channel);
          SKIFF_GPU_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            const int column = (at.x * kPixels + p) * x.stride - x.pad + kx * x.dilation;
            if (column < 0 || column >= x.input) continue;
            if constexpr (kDepthwise) {
              AddProducts(weights, load(line + column * inputs + at.channel), sums[p]);
            } else {
              AddWeighted<float>(line[column * inputs + c], weights, sums[p]);
            }
          }
        }
      }
    }

    const Sums shift = bias != nullptr ? load(bias + at.channel) : Sums{};
    SKIFF_GPU_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const int column = at.x * kPixels + p;
      if (column >= x.output) continue;
      const int offset = ((at.n * y.output + at.y) * x.output + column) * outputs + at.channel;
      const Sums rest = residual != nullptr ? load(residual + offset) : Sums{};
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kCount; ++k) sums[p][k] = sums[p][k] + shift[k] + rest[k];
      StorePack(Narrowed<T>(Activated(activation, sums[p])), output + offset, at.left);
    }
  }
};

}  // namespace skiff::ops
