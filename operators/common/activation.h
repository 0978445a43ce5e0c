#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "skiff/element.h"

namespace skiff::ops {

// NaN stays NaN.
template <typename T>
SKIFF_HOST_DEVICE T Clamp(T x, T low, T high) {
  return x < low ? low : (x > high ? high : x);
}

template <typename T>
SKIFF_HOST_DEVICE T Logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

// As in Paddle, a softmax takes no logit to lie further than this below the largest. So no
// probability is zero, and its logarithm and that one's gradient are finite.
inline constexpr float kMaxLogitGap = 64;

// The exponent of a softmax. NaN stays NaN.
template <typename T>
SKIFF_HOST_DEVICE T ShiftedLogit(T logit, T largest) {
  const T shifted = logit - largest;
  return shifted < -kMaxLogitGap ? -kMaxLogitGap : shifted;
}

// A float32 activation in the few forms that tuned kernels apply in registers. With
// z = slope * x + offset:
struct Activation {
  enum class Form : uint8_t {
    kIdentity,      // x
    kRelu,          // max(x, 0)
    kClamp,         // clamp(z, low, high), such as relu6 and hard_sigmoid
    kClampGate,     // x * clamp(z, low, high) + shift, such as hard_swish
    kLogistic,      // logistic(z)
    kLogisticGate,  // x * logistic(z), which is swish
  };

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  Form form = Form::kIdentity;
  float slope = 1;
  float offset = 0;
  float low = -kInfinity;
  float high = kInfinity;
  float shift = 0;

  bool IsIdentity() const { return form == Form::kIdentity; }
  bool IsLogistic() const { return form == Form::kLogistic || form == Form::kLogisticGate; }

  SKIFF_HOST_DEVICE float operator()(float x) const {
    const float z = slope * x + offset;
    switch (form) {
      case Form::kIdentity: return x;
      case Form::kRelu: return Clamp(x, 0.0f, kInfinity);
      case Form::kClamp: return Clamp(z, low, high);
      case Form::kClampGate: return x * Clamp(z, low, high) + shift;
      case Form::kLogistic: return Logistic(z);
      default: return x * Logistic(z);
    }
  }
};

// The slope of a function with two kinks: zero up to `low`, inside + curvature × v from there, and
// `above` from `high` on.
struct PiecewiseSlope {
  double low, high;
  double inside = 1;
  double curvature = 0;
  double above = 0;

  SKIFF_HOST_DEVICE double At(double v) const {
    return v <= low ? 0 : (v < high ? inside + curvature * v : above);
  }
};

}  // namespace skiff::ops
