#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/walk.h"
#include "operators/special/functions.h"

namespace skiff::ops {

enum class Special : uint8_t { kInverseErf, kLogGamma, kPolygamma, kBessel, kScaledBessel };

struct SpecialBody {
  Special function;
  int order;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x) const {
    out[i] = static_cast<T>(Of(x[i]));
  }

  SKIFF_HOST_DEVICE double Of(double x) const {
    switch (function) {
      case Special::kInverseErf: return special::InverseErf(x);
      case Special::kLogGamma: return special::LogGamma(x);
      case Special::kPolygamma: return special::Polygamma(order, x);
      case Special::kBessel: return special::Bessel(order, x);
      default: return special::ScaledBessel(order, x);
    }
  }
};

enum class SpecialPair : uint8_t { kCopySign, kNextAfter, kUpperGamma };

struct SpecialPairBody {
  SpecialPair function;
  Walk walk;  // over x and y

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const T* y) const {
    const Walk::Offsets at = walk.At(i);
    const T a = x[at.first];
    const T b = y[at.second];
    switch (function) {
      case SpecialPair::kCopySign: out[i] = std::copysign(a, b); break;
      case SpecialPair::kNextAfter: out[i] = std::nextafter(a, b); break;
      default: out[i] = static_cast<T>(special::UpperGamma(a, b)); break;
    }
  }
};

}  // namespace skiff::ops
