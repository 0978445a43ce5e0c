// The passes of the normalisations on a GPU, other than plain sums.

#pragma once

#include <cmath>
#include <limits>

#include "operators/common/activation.h"
#include "operators/common/gpu_sum_bodies.h"
#include "operators/common/narrow.h"
#include "operators/common/pack.h"

namespace skiff::ops {

// A `ChannelMap`. An item is a pack of the tensor.
struct MapChannelPacksBody {
  Divisor inner, channels;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* centre, const T* gain,
                                    const T* shift, const T* y, const T* y_gain, T* out) const {
    const int first = static_cast<int>(i) * kPack;
    Pack<T> values = LoadPack(x + first, count - first);
    const Pack<T> others = y != nullptr ? LoadPack(y + first, count - first) : Pack<T>{};
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) {
      const int c = channels.Split(inner.Split(first + k).quotient).remainder;
      values[k] = (values[k] - centre[c]) * gain[c] + shift[c];
      if (y != nullptr) values[k] += others[k] * y_gain[c];
    }
    StorePack(values, out + first, count - first);
  }
};

// The last pass of a layer norm. An item is a pack of a row.
struct NormalizeRowsBody {
  PackedRows rows;
  float epsilon;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* mean, const T* variance,
                                    const T* scale, const T* bias, T* y) const {
    const auto [row, column, left] = rows.Locate(i);
    const int first = row * rows.length() + column;
    const T inverse = 1 / std::sqrt(variance[row] + epsilon);
    Pack<T> values = LoadPack(x + first, left);
    const Pack<T> gain = scale != nullptr ? LoadPack(scale + column, left) : Pack<T>{{1, 1, 1, 1}};
    const Pack<T> shift = bias != nullptr ? LoadPack(bias + column, left) : Pack<T>{};
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) {
      values[k] = (values[k] - mean[row]) * inverse * gain[k] + shift[k];
    }
    StorePack(values, y + first, left);
  }
};

// A stage of Σ count × exp(x), which it gives in the same form: as a count of exp(the greatest x).
// The first stage has no counts.
struct PartialExponentialsBody {
  SumStage stage;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* counts, T* greatest,
                                    T* sums) const {
    const Interval terms = stage.TermsOf(i);
    T most = std::numeric_limits<T>::lowest();  // finite, so that a part of only -∞ sums to 0
    for (int64_t at = terms.begin; at < terms.end; at += stage.width) {
      most = x[at] > most ? x[at] : most;
    }
    greatest[i] = most;
    sums[i] = static_cast<T>(stage.Sum(terms, [=](int64_t at) {
      return std::exp(x[at] - most) * (counts != nullptr ? counts[at] : 1);
    }));
  }
};

// The last pass of a softmax. An item is a pack of the tensor.
struct ShareExponentialsBody {
  Divisor inner, size;
  int count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* greatest, const T* sums,
                                    T* out) const {
    const int first = static_cast<int>(i) * kPack;
    Pack<T> values = LoadPack(x + first, count - first);
    SKIFF_UNROLL
    for (int k = 0; k < kPack; ++k) {
      if (first + k >= count) continue;
      const auto [slice, within] = inner.Split(first + k);
      const int line = size.Split(slice).quotient * inner.value() + within;
      values[k] = std::exp(ShiftedLogit(values[k], greatest[line])) / sums[line];
    }
    StorePack(values, out + first, count - first);
  }
};

}  // namespace skiff::ops
