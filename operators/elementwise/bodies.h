#pragma once

#include <type_traits>

#include "operators/common/activation.h"
#include "operators/common/binary_op.h"
#include "operators/common/random.h"
#include "operators/common/walk.h"
#include "skiff/dtype.h"

namespace skiff::ops {

// Exports put an identity scale before each output, whatever its type.
inline constexpr Types<Float16, float, double, int32_t, int64_t, uint8_t> kScalable;

// An integer power is rounded, and saturates.
template <typename T>
SKIFF_HOST_DEVICE T Power(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return Saturate<T>(std::rint(std::pow(static_cast<double>(x), static_cast<double>(y))));
  } else {
    return std::pow(x, y);
  }
}

// Integers wrap around on overflow, and their division rounds towards zero. The maximum or minimum
// of a NaN is NaN.
template <typename T>
SKIFF_HOST_DEVICE T Apply(BinaryOp op, T x, T y) {
  if (op == BinaryOp::kMaximum)
    return x > y || x != x ? x : y;  // NOLINT(misc-redundant-expression)
  if (op == BinaryOp::kMinimum)
    return x < y || x != x ? x : y;  // NOLINT(misc-redundant-expression)
  if (op == BinaryOp::kPower) return Power(x, y);
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    using Bits = std::make_unsigned_t<T>;
    if (op == BinaryOp::kDivide && y != -1) return x / y;
    // Dividing the lowest value by -1 would trap.
    if (op == BinaryOp::kDivide) op = BinaryOp::kMultiply;
    return static_cast<T>(Apply(op, static_cast<Bits>(x), static_cast<Bits>(y)));
  } else {
    switch (op) {
      case BinaryOp::kAdd: return x + y;
      case BinaryOp::kSubtract: return x - y;
      case BinaryOp::kMultiply: return x * y;
      default: return x / y;
    }
  }
}

struct BinaryBody {
  BinaryOp op;
  Walk walk;  // over x and y

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, T* out) const {
    using Number = std::conditional_t<std::is_same_v<T, bool>, uint8_t, Arithmetic<T>>;
    const Walk::Offsets at = walk.At(i);
    out[i] = static_cast<T>(Apply<Number>(op, x[at.first], y[at.second]));
  }
};

struct IsNonzeroBody {
  template <typename T>
  SKIFF_HOST_DEVICE bool operator()(int64_t i, const T* x) const {
    return x[i] != 0;
  }
};

template <typename Function>
struct UnaryBody {
  Function function;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out) const {
    out[i] = static_cast<T>(function(static_cast<Arithmetic<T>>(x[i])));
  }
};

// Each activation's attribute struct is also its function.

struct Relu {
  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return x < 0 ? 0 : x;
  }
};

struct Relu6 {
  float threshold;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return Clamp<T>(x, 0, threshold);
  }
};

struct Sigmoid {
  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return Logistic(x);
  }
};

struct HardSigmoid {
  float slope, offset;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return Clamp<T>(slope * x + offset, 0, 1);
  }
};

struct Swish {
  float beta = 1;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return x * Logistic<T>(beta * x);
  }
};

struct HardSwish {
  float threshold, scale, offset;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return x * Clamp<T>(x + offset, 0, threshold) / scale;
  }
};

struct Clip {
  float min, max;

  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    return Clamp<T>(x, Saturate<T>(min), Saturate<T>(max));
  }
};

// A bound that is not null replaces the attribute. With a cotangent, this gives the gradient.
struct ClipByTensorsBody {
  Clip attrs;
  bool passes_at_bounds;  // Whether an element that equals a bound has a gradient.

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* min, const T* max,
                                    const T* cotangent, T* out) const {
    using Number = Arithmetic<T>;
    const Number low = min != nullptr ? Number{*min} : Saturate<Number>(attrs.min);
    const Number high = max != nullptr ? Number{*max} : Saturate<Number>(attrs.max);
    const Number value = x[i];
    if (cotangent == nullptr) {
      out[i] = static_cast<T>(Clamp(value, low, high));
    } else {
      const bool inside =
          passes_at_bounds ? value >= low && value <= high : value > low && value < high;
      out[i] = inside ? cotangent[i] : static_cast<T>(0);
    }
  }
};

struct Scale {
  float scale, bias;
  bool bias_after_scale;

  // As in Paddle, an integer tensor truncates the two factors first.
  template <typename T>
  SKIFF_HOST_DEVICE T operator()(T x) const {
    const T a = Saturate<T>(scale);
    const T b = Saturate<T>(bias);
    return bias_after_scale ? Apply(BinaryOp::kAdd, Apply(BinaryOp::kMultiply, a, x), b)
                            : Apply(BinaryOp::kMultiply, a, Apply(BinaryOp::kAdd, x, b));
  }
};

struct ScaleByTensorBody {
  Scale attrs;

  template <typename T, typename Factor>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const Factor* factor, T* out) const {
    const Scale scale{static_cast<float>(*factor), attrs.bias, attrs.bias_after_scale};
    UnaryBody<Scale>{scale}(i, x, out);
  }
};

struct PiecewiseGradBody {
  PiecewiseSlope slope;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* at, const T* cotangent, T* gradient) const {
    const double factor = slope.At(at[i]);
    gradient[i] = static_cast<T>(factor == 0 ? 0 : factor * cotangent[i]);
  }
};

inline constexpr Types<int8_t, int16_t> kShortIntegers;

struct CastBody {
  template <typename T, typename From>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const From* x) const {
    if constexpr (std::is_integral_v<From> && !kIsHalf<T>) {
      out[i] = static_cast<T>(x[i]);  // NOLINT(bugprone-signed-char-misuse): it is a number
    } else if constexpr (!std::is_integral_v<T> && !std::is_integral_v<From>) {
      out[i] = static_cast<T>(static_cast<Arithmetic<From>>(x[i]));
    } else {
      out[i] = Saturate<T>(static_cast<double>(x[i]));
    }
  }
};

struct DropoutBody {
  float probability;
  double gain;  // the factor for the elements that are kept

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const int64_t* key, T* out,
                                    uint8_t* mask) const {
    const bool stays = probability == 0 || UnitRandom(*key, i) >= probability;
    out[i] = static_cast<T>(stays ? x[i] * gain : 0);
    if (mask != nullptr) mask[i] = stays ? 1 : 0;
  }
};

struct DropoutGradBody {
  double gain;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* cotangent, const uint8_t* mask,
                                    T* gradient) const {
    gradient[i] = static_cast<T>(mask[i] != 0 ? cotangent[i] * gain : 0);
  }
};

}  // namespace skiff::ops
