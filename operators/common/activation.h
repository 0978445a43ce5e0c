#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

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

// In gelu's approximation, tanh(kGeluScale × (x + kGeluCubic × x³)) stands for erf(x / √2).
inline constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

template <typename T>
SKIFF_HOST_DEVICE T Gelu(T x, bool approximate) {
  if (!approximate) return x / 2 * std::erfc(-x / static_cast<T>(std::numbers::sqrt2));
  const T inner = x + static_cast<T>(kGeluCubic) * x * x * x;
  return x * Logistic(2 * static_cast<T>(kGeluScale) * inner);
}

// As in Paddle, a softmax clamps each logit to at most this far below the largest. So no
// probability is zero, and the log-probabilities and their gradients are finite.
inline constexpr float kMaxLogitGap = 64;

// Returns logit - largest, clamped to -`kMaxLogitGap`. NaN stays NaN.
template <typename T>
SKIFF_HOST_DEVICE T ShiftedLogit(T logit, T largest) {
  const T shifted = logit - largest;
  return shifted < -kMaxLogitGap ? -kMaxLogitGap : shifted;
}

// A float32 activation in the few forms that tuned kernels apply to their results. With
// z = slope * x + offset:
struct Activation {
  enum class Form : uint8_t {
    kIdentity,      // x
    kRelu,          // max(x, 0)
    kClamp,         // clamp(z, low, high), such as relu6 and hard_sigmoid
    kClampGate,     // x * clamp(z, low, high) + shift, such as hard_swish
    kLogistic,      // logistic(z)
    kLogisticGate,  // x * logistic(z), which is swish
    kLeakyRelu,     // x < 0 ? slope * x : x
    kGelu,
    kApproximateGelu,
  };

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  Form form = Form::kIdentity;
  float slope = 1;
  float offset = 0;
  float low = -kInfinity;
  float high = kInfinity;
  float shift = 0;

  bool IsIdentity() const { return form == Form::kIdentity; }
  // Whether it is built from a clamp, and so short enough for the CPU to apply in registers.
  bool IsClamped() const { return form <= Form::kClampGate; }

  // Calls `use(function)` with the function for this form, so that a loop inside `use` does not
  // branch on the form.
  template <typename Use>
  SKIFF_HOST_DEVICE auto WithForm(Use use) const {
    const auto z = [this](float x) { return slope * x + offset; };
    switch (form) {
      case Form::kIdentity: return use([](float x) { return x; });
      case Form::kRelu: return use([](float x) { return x < 0 ? 0 : x; });
      case Form::kClamp: return use([&](float x) { return Clamp(z(x), low, high); });
      case Form::kClampGate:
        return use([&](float x) { return x * Clamp(z(x), low, high) + shift; });
      case Form::kLogistic: return use([&](float x) { return Logistic(z(x)); });
      case Form::kLogisticGate: return use([&](float x) { return x * Logistic(z(x)); });
      case Form::kLeakyRelu: return use([&](float x) { return x < 0 ? slope * x : x; });
      default: return use([&](float x) { return Gelu(x, form == Form::kApproximateGelu); });
    }
  }

  SKIFF_HOST_DEVICE float operator()(float x) const {
    return WithForm([x](auto function) { return function(x); });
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
