// What a kernel body may rely on. This header and dtype.h are all of the framework that a device
// compiler sees.

#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define SKIFF_HOST_DEVICE __host__ __device__
#else
#define SKIFF_HOST_DEVICE
#endif

#pragma GCC visibility push(default)
namespace skiff {

// The highest rank that a body with fixed-size index arrays handles. It is Paddle's limit too.
inline constexpr int kMaxRank = 9;

// An IEEE half-precision number. It is a storage type: arithmetic happens in float.
class Float16 {
 public:
  Float16() = default;
  SKIFF_HOST_DEVICE explicit Float16(double value) : bits_(Narrow(value)) {}
#ifdef __CUDACC__
  // The same result, without a GPU's slow double-precision unit.
  template <typename T>
    requires std::is_same_v<T, float>
  SKIFF_HOST_DEVICE explicit Float16(T value) : bits_(__half_raw(__float2half(value)).x) {}
#endif
  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  SKIFF_HOST_DEVICE operator float() const { return Widen(bits_); }

 private:
#ifdef __CUDACC__
  SKIFF_HOST_DEVICE static uint16_t Narrow(double x) { return __half_raw(__double2half(x)).x; }
  SKIFF_HOST_DEVICE static float Widen(uint16_t bits) { return __half2float(__half_raw{bits}); }
#else
#ifdef __aarch64__
  using Native = __fp16;  // GCC 12 has _Float16 there only in C.
#else
  using Native = _Float16;
#endif
  static uint16_t Narrow(double x) { return std::bit_cast<uint16_t>(static_cast<Native>(x)); }
  static float Widen(uint16_t bits) { return static_cast<float>(std::bit_cast<Native>(bits)); }
#endif

  uint16_t bits_;
};

// The upper half of a float. It is a storage type too.
class BFloat16 {
 public:
  BFloat16() = default;
  SKIFF_HOST_DEVICE explicit BFloat16(double value) : bits_(Narrow(static_cast<float>(value))) {}
  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  SKIFF_HOST_DEVICE operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  // Rounds to the nearest, and a tie to even. The carry could turn a NaN into a number.
  SKIFF_HOST_DEVICE static uint16_t Narrow(float x) {
    const auto bits = std::bit_cast<uint32_t>(x);
    if ((bits & 0x7fff'ffff) > 0x7f80'0000) return 0x7fc0;
    return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }

  uint16_t bits_;
};

// Names a body together with the element types of its pointers.
template <typename Body, typename... Ts>
struct BodySignature {};

// Whether T is a 16-bit floating-point type, which is stored as such and computed in float.
template <typename T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// The type in which arithmetic on T is done.
template <typename T>
using Arithmetic = std::conditional_t<kIsHalf<T>, float, T>;

// Converts without undefined behaviour: an integer type saturates, and takes NaN as 0.
template <typename T>
SKIFF_HOST_DEVICE T Saturate(double value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    constexpr T kLowest = std::numeric_limits<T>::lowest();
    constexpr T kHighest = std::numeric_limits<T>::max();
    if (value >= static_cast<double>(kHighest)) return kHighest;
    if (value > static_cast<double>(kLowest)) return static_cast<T>(value);
    return value < 0 ? kLowest : T{0};
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace skiff
#pragma GCC visibility pop
