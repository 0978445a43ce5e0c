// What a kernel body may rely on. This header is all of the framework that a device compiler sees.

#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define SKIFF_HOST_DEVICE __host__ __device__
#else
#define SKIFF_HOST_DEVICE
#endif

namespace skiff {

// The highest rank that a body with fixed-size index arrays handles. It is Paddle's limit too.
inline constexpr int kMaxRank = 9;

// An IEEE half-precision number. It is a storage type: arithmetic happens in float.
class Float16 {
 public:
  Float16() = default;
  SKIFF_HOST_DEVICE explicit Float16(double value)
      : bits_(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}

  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing.
  SKIFF_HOST_DEVICE operator float() const {
    return static_cast<float>(std::bit_cast<_Float16>(bits_));
  }

 private:
  uint16_t bits_;
};

// The type in which arithmetic on T is done.
template <typename T>
using Arithmetic = std::conditional_t<std::is_same_v<T, Float16>, float, T>;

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
