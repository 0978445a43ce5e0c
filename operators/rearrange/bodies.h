#pragma once

#include "operators/common/arithmetic.h"

namespace skiff::ops {

// Writes every copy of one input element. Slice s goes to [starts[s], starts[s + 1]) of the axis.
struct RepeatBody {
  AroundAxis in;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const int64_t* starts, T* out) const {
    const int64_t slice = i / in.inner % in.size;
    T* column = out + i / (in.inner * in.size) * starts[in.size] * in.inner + i % in.inner;
    for (int64_t at = starts[slice]; at < starts[slice + 1]; ++at) column[at * in.inner] = x[i];
  }
};

}  // namespace skiff::ops
