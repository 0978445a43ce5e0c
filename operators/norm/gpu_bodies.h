#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"

namespace skiff::ops {

// A `ChannelMap`. A work item is a pack of the tensor.
struct MapChannelPacksBody {
  Divisor inner, channels;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* centre, const T* gain,
                                    const T* shift, const T* y, const T* y_gain, T* out) const {
    const int first = static_cast<int>(i) * kPack;
    Pack<T> values = LoadPack(x + first, count - first);
    const Pack<T> others = y != nullptr ? LoadPack(y + first, count - first) : Pack<T>{};
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) {
      const int c = channels.Split(inner.Split(first + k).quotient).remainder;
      values[k] = (values[k] - centre[c]) * gain[c] + shift[c];
      if (y != nullptr) values[k] += others[k] * y_gain[c];
    }
    StorePack(values, out + first, count - first);
  }
};

}  // namespace skiff::ops
