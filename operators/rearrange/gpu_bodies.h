#pragma once

#include "operators/common/narrow.h"
#include "operators/common/pack.h"

namespace skiff::ops {

// From [slices, copies, inner] to [slices, inner], for a few copies. A work item is a pack of the
// sums.
struct SumCopiesBody {
  Divisor inner;
  int copies;
  int count;  // of sums

  SKIFF_HOST_DEVICE int FirstCopy(int i) const {
    const auto [slice, within] = inner.Split(i);
    return slice * copies * inner.value() + within;
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t item, T* d_x, const T* d_out) const {
    const int first = static_cast<int>(item) * kPack;
    const int left = count - first;
    const bool in_one_slice = inner.Split(first).remainder + kPack <= inner.value();
    Pack<Arithmetic<T>> sums{};
    for (int copy = 0; copy < copies; ++copy) {
      const T* from = d_out + copy * inner.value();
      Pack<T> terms{};
      if (in_one_slice) {
        terms = LoadPack(from + FirstCopy(first));
      } else {
        SKIFF_GPU_UNROLL
        for (int k = 0; k < kPack; ++k) {
          if (k < left) terms[k] = from[FirstCopy(first + k)];
        }
      }
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kPack; ++k) sums[k] += terms[k];
    }
    Pack<T> rounded{};
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) rounded[k] = static_cast<T>(sums[k]);
    StorePack(rounded, d_x + first, left);
  }
};

}  // namespace skiff::ops
