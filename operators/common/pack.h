// A few elements that a GPU's thread moves with one instruction. Without that, a thread has too few
// bytes on their way to keep the memory busy.

#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "skiff/element.h"

// An array stays in a GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define SKIFF_UNROLL _Pragma("unroll")
#else
#define SKIFF_UNROLL
#endif

namespace skiff::ops {

inline constexpr int kWidestAccess = 16;  // in bytes
inline constexpr int kPack = 4;           // the floats in that

template <typename T, int N = kPack>
struct alignas(N * sizeof(T) < kWidestAccess ? N * sizeof(T) : kWidestAccess) Pack {
  T at[N];  // NOLINT(modernize-avoid-c-arrays)

  SKIFF_HOST_DEVICE T& operator[](int i) { return at[i]; }
  SKIFF_HOST_DEVICE const T& operator[](int i) const { return at[i]; }

  // A view, or memory that was lent, may be aligned only for T. So every access asks.
  SKIFF_HOST_DEVICE static bool MayStartAt(const T* address) {
    return reinterpret_cast<uintptr_t>(address) % alignof(Pack) == 0;
  }
};

// Reads elements `step` apart, of which only `count` exist. The rest of the pack is zero.
template <int N = kPack, typename T>
SKIFF_HOST_DEVICE Pack<T, N> LoadPack(const T* from, int count = N, int step = 1) {
  if (count >= N && step == 1 && Pack<T, N>::MayStartAt(from)) {
    return *reinterpret_cast<const Pack<T, N>*>(from);
  }
  Pack<T, N> pack{};
  SKIFF_UNROLL
  for (int i = 0; i < N; ++i) {
    if (i < count) pack[i] = from[ptrdiff_t{i} * step];
  }
  return pack;
}

template <int N, typename T>
SKIFF_HOST_DEVICE void StorePack(const Pack<T, N>& pack, T* to, int count = N, int step = 1) {
  if (count >= N && step == 1 && Pack<T, N>::MayStartAt(to)) {
    *reinterpret_cast<Pack<T, N>*>(to) = pack;
    return;
  }
  SKIFF_UNROLL
  for (int i = 0; i < N; ++i) {
    if (i < count) to[ptrdiff_t{i} * step] = pack[i];
  }
}

template <typename T, int N>
SKIFF_HOST_DEVICE void AddWeighted(T weight, const Pack<T, N>& terms, Pack<T, N>& sums) {
  SKIFF_UNROLL
  for (int k = 0; k < N; ++k) sums[k] = std::fma(weight, terms[k], sums[k]);
}

}  // namespace skiff::ops
