#pragma once

#include <array>
#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// Resizes bytes linearly. Paddle truncates the result, so a sum that is a whole number in theory
// may come out 1 lower. To agree on those, this adds the same float32 terms in the same order.
struct ResizeBytesBody {
  struct Axis {
    int64_t in, out;
    int64_t first;  // of its entries in the table
    int bit;        // of a term's number, which is set if the term takes the farther neighbour
  };

  std::array<Axis, 3> axes;
  int rank;
  int64_t inner;

  // `sources` has the input coordinate, not below 0, of each output coordinate.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const float* sources, T* out) const {
    std::array<float, 3> at{};
    int64_t outer = i / inner;
    for (int a = rank; a-- > 0; outer /= axes[a].out)
      at[a] = sources[axes[a].first + outer % axes[a].out];
    float sum = 0;
    for (int term = 0; term < 1 << rank; ++term) {
      int64_t offset = outer;
      std::array<float, 3> weights{};
      for (int a = 0; a < rank; ++a) {
        const bool is_far = (term >> axes[a].bit & 1) != 0;
        const auto near = static_cast<int64_t>(at[a]);
        const float fraction = at[a] - static_cast<float>(near);
        const int64_t pixel = near + (is_far ? 1 : 0);
        offset = offset * axes[a].in + (pixel < axes[a].in ? pixel : axes[a].in - 1);
        weights[a] = is_far ? fraction : 1 - fraction;
      }
      float product = x[offset * inner + i % inner];
      for (int a = 0; a < rank; ++a) product *= weights[a];
      sum += product;
    }
    out[i] = Saturate<T>(sum);
  }
};

}  // namespace skiff::ops
