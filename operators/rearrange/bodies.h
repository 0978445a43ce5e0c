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

// Sums the copies of one input element. If `starts` is null, each slice has `common` copies.
struct RepeatGradBody {
  AroundAxis in;
  int64_t common;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const int64_t* starts,
                                    const T* d_out) const {
    const auto start = [&](int64_t s) { return starts != nullptr ? starts[s] : s * common; };
    const int64_t slice = i / in.inner % in.size;
    const int64_t column = i / (in.inner * in.size) * start(in.size) * in.inner + i % in.inner;
    Arithmetic<T> sum = 0;
    for (int64_t at = start(slice); at < start(slice + 1); ++at) {
      sum += d_out[column + at * in.inner];
    }
    d_x[i] = static_cast<T>(sum);
  }
};

}  // namespace skiff::ops
