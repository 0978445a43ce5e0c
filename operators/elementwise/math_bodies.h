#pragma once

#include <cmath>
#include <numbers>
#include <type_traits>

#include "operators/elementwise/bodies.h"

namespace skiff::ops {

enum class Function : uint8_t {
  // These take integers too.
  kAbs,
  kSign,
  kSquare,
  kPow,
  kFloor,
  kCeil,
  kRound,
  kRoundToEven,
  kTrunc,
  // These turn integers into float32.
  kExp,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  // The others take floats alone.
  kSqrt,
  kRsqrt,
  kReciprocal,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kLeakyRelu,
  kEarlyLeakyRelu,
  kElu,
  kCelu,
  kSelu,
  kGelu,
  kMish,
  kEarlyMish,
  kSoftplus,
  kSoftRelu,
  kSoftsign,
  kLogSigmoid,
  kTanhShrink,
  kHardShrink,
  kSoftShrink,
  kThresholdedRelu,
  kScaledTanh,
};

// An element-wise function. One type covers all the functions, because a kernel for each would take
// minutes to compile, and the branch costs little compared with the function itself.
struct Math {
  Function function;
  float a = 0;  // its attributes, in the order of their declaration
  float b = 0;
  bool approximate = false;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    switch (function) {
      case Function::kAbs: return x <= 0 ? Apply<T>(BinaryOp::kSubtract, 0, x) : x;
      case Function::kSign: return x > 0 ? T{1} : x < 0 ? static_cast<T>(-1) : x == 0 ? T{0} : x;
      case Function::kSquare: return Apply(BinaryOp::kMultiply, x, x);
      case Function::kPow: return Power(x, Saturate<T>(a));
      default: break;
    }
    if constexpr (std::is_integral_v<T>) {
      return x;
    } else {
      return function < Function::kLeakyRelu ? Elementary(x) : Activate(x);
    }
  }

 private:
  template <typename T>
  SKIFF_HOST_DEVICE T Elementary(T x) const {
    switch (function) {
      case Function::kFloor: return std::floor(x);
      case Function::kCeil: return std::ceil(x);
      case Function::kRound: return std::round(x);
      case Function::kRoundToEven: return std::rint(x);
      case Function::kTrunc: return std::trunc(x);
      case Function::kExp: return std::exp(x);
      case Function::kExpm1: return std::expm1(x);
      case Function::kLog: return std::log(x);
      case Function::kLog2: return std::log2(x);
      case Function::kLog10: return std::log10(x);
      case Function::kLog1p: return std::log1p(x);
      case Function::kSqrt: return std::sqrt(x);
      case Function::kRsqrt: return 1 / std::sqrt(x);
      case Function::kReciprocal: return 1 / x;
      case Function::kSin: return std::sin(x);
      case Function::kCos: return std::cos(x);
      case Function::kTan: return std::tan(x);
      case Function::kAsin: return std::asin(x);
      case Function::kAcos: return std::acos(x);
      case Function::kAtan: return std::atan(x);
      case Function::kSinh: return std::sinh(x);
      case Function::kCosh: return std::cosh(x);
      case Function::kTanh: return std::tanh(x);
      case Function::kAsinh: return std::asinh(x);
      case Function::kAcosh: return std::acosh(x);
      case Function::kAtanh: return std::atanh(x);
      default: return std::erf(x);
    }
  }

  template <typename T>
  SKIFF_HOST_DEVICE T Activate(T x) const {
    switch (function) {
      case Function::kLeakyRelu: return x < 0 ? a * x : x;
      case Function::kEarlyLeakyRelu: return x > 0 ? a * x : x;
      case Function::kElu: return x > 0 ? x : a * std::expm1(x);
      case Function::kCelu: return x > 0 ? x : a * std::expm1(x / a);
      case Function::kSelu: return a * (x > 0 ? x : b * std::expm1(x));
      case Function::kGelu: return Gelu(x, approximate);
      case Function::kMish: return x * std::tanh(a > 0 && x > a ? x : Softplus(x));
      case Function::kEarlyMish:
        return x * std::tanh(a <= 0 || std::abs(x) <= a ? Softplus(x) : x > 0 ? x : std::exp(x));
      case Function::kSoftplus: return a * x > b ? x : Softplus(a * x) / a;
      case Function::kSoftRelu: return Softplus(Clamp<T>(x, -a, a));
      case Function::kSoftsign: return x / (1 + std::abs(x));
      case Function::kLogSigmoid: return -Softplus(-x);
      case Function::kTanhShrink: return x - std::tanh(x);
      case Function::kHardShrink: return std::abs(x) <= a ? 0 : x;
      case Function::kSoftShrink: return x - Clamp<T>(x, -a, a);
      case Function::kThresholdedRelu: return x <= a ? b : x;
      default: return b * std::tanh(a * x);
    }
  }

  // log(1 + eˣ), which does not overflow.
  template <typename T>
  SKIFF_HOST_DEVICE static T Softplus(T x) {
    return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
  }
};

// Functions of two elements, besides those of `BinaryOp`.
enum class Pairing : uint8_t {
  kRemainder,
  kTruncatedRemainder,
  kFloorQuotient,
  kTruncatedQuotient,
  kFmax,
  kFmin,
  kAtan2
};

struct PairingBody {
  Pairing pairing;
  Walk walk;  // over x and y

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, T* out) const {
    const Walk::Offsets at = walk.At(i);
    out[i] = static_cast<T>(Of<Arithmetic<T>>(x[at.first], y[at.second]));
  }

  template <typename T>
  SKIFF_HOST_DEVICE T Of(T x, T y) const {
    const auto y_is_nan = std::isnan(static_cast<double>(y));
    if (pairing == Pairing::kFmax) return x >= y || y_is_nan ? x : y;
    if (pairing == Pairing::kFmin) return x <= y || y_is_nan ? x : y;
    T rest = 0;
    T quotient = 0;
    if constexpr (std::is_integral_v<T>) {
      rest = y == -1 ? 0 : x % y;  // Dividing the lowest value by -1 would trap.
      quotient = Apply(BinaryOp::kDivide, x, y);
    } else {
      if (pairing == Pairing::kAtan2) return std::atan2(x, y);
      rest = std::fmod(x, y);
      quotient = std::round((x - rest) / y);
    }
    const bool rounded_up = rest != 0 && (rest < 0) != (y < 0);
    if (pairing == Pairing::kTruncatedRemainder) return rest;
    if (pairing == Pairing::kRemainder) return rounded_up ? rest + y : rest;
    return rounded_up && pairing == Pairing::kFloorQuotient ? quotient - 1 : quotient;
  }
};

}  // namespace skiff::ops
