// A pack is a few elements that a GPU thread loads or stores with one instruction. Without packs, a
// thread has too few bytes in flight to use the full memory bandwidth.

#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "operators/common/activation.h"
#include "skiff/dtype.h"

// An array stays in a GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define SKIFF_GPU_UNROLL _Pragma("unroll")
#else
#define SKIFF_GPU_UNROLL
#endif

namespace skiff::ops {

inline constexpr int kWidestAccess = 16;  // in bytes
inline constexpr int kPack = 4;           // the number of floats in such an access
template <typename T>
inline constexpr int kPackOf = kWidestAccess / sizeof(T);

inline int PackOf(DType dtype) { return kWidestAccess / static_cast<int>(SizeOf(dtype)); }

// The types of the kernels that compute on packs of float32.
inline constexpr Types<Float16, float> kFloatAndHalf;

template <typename T, int N = kPack>
struct alignas(N * sizeof(T) < kWidestAccess ? N * sizeof(T) : kWidestAccess) Pack {
  T at[N];  // NOLINT(modernize-avoid-c-arrays)

  SKIFF_HOST_DEVICE T& operator[](int i) { return at[i]; }
  SKIFF_HOST_DEVICE const T& operator[](int i) const { return at[i]; }

  // A view or a borrowed buffer may be aligned only for T, so every access checks the alignment.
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
  SKIFF_GPU_UNROLL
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
  SKIFF_GPU_UNROLL
  for (int i = 0; i < N; ++i) {
    if (i < count) to[ptrdiff_t{i} * step] = pack[i];
  }
}

template <typename T, int N>
SKIFF_HOST_DEVICE void AddWeighted(T weight, const Pack<T, N>& terms, Pack<T, N>& sums) {
  SKIFF_GPU_UNROLL
  for (int k = 0; k < N; ++k) sums[k] = std::fma(weight, terms[k], sums[k]);
}

template <int N>
SKIFF_HOST_DEVICE void AddProducts(const Pack<float, N>& a, const Pack<float, N>& b,
                                   Pack<float, N>& sums) {
  SKIFF_GPU_UNROLL
  for (int k = 0; k < N; ++k) sums[k] = std::fma(a[k], b[k], sums[k]);
}

template <typename T, int N>
SKIFF_HOST_DEVICE Pack<Arithmetic<T>, N> Widened(const Pack<T, N>& pack) {
  Pack<Arithmetic<T>, N> wide;
  SKIFF_GPU_UNROLL
  for (int k = 0; k < N; ++k) wide[k] = pack[k];
  return wide;
}

template <typename T, int N>
SKIFF_HOST_DEVICE Pack<T, N> Narrowed(const Pack<Arithmetic<T>, N>& wide) {
  Pack<T, N> pack;
  SKIFF_GPU_UNROLL
  for (int k = 0; k < N; ++k) pack[k] = static_cast<T>(wide[k]);
  return pack;
}

template <int N>
SKIFF_HOST_DEVICE Pack<float, N> Activated(const Activation& activation, Pack<float, N> pack) {
  activation.WithForm([&](auto function) {
    SKIFF_GPU_UNROLL
    for (int k = 0; k < N; ++k) pack[k] = function(pack[k]);
  });
  return pack;
}

}  // namespace skiff::ops
