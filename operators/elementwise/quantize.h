// Quantisation maps [-scale, scale] to the *levels* of a small integer. Paddle keeps those in
// floats.

#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "operators/common/activation.h"

namespace skiff::ops {

// The attributes of quantize_linear and dequantize_linear.
struct Quantizer {
  int64_t bit_length = 8;
  std::optional<int64_t> qmax;
  int64_t quant_axis = 0;  // Any negative one means a single scale.
  int64_t round_type = 0;

  int64_t highest() const { return qmax.value_or((int64_t{1} << (bit_length - 1)) - 1); }
  bool ties_to_even() const { return round_type == 0; }
  // Paddle uses the extra negative level only when ties go to even.
  int64_t lowest() const { return -highest() - (ties_to_even() ? 1 : 0); }
};

// To the passes, the struct tells the two operators apart.
struct Quantize : Quantizer {
  bool is_test = true;
};
struct Dequantize : Quantizer {};

// A smaller scale counts as zero.
inline constexpr float kMinScale = 1e-30f;

// The index of an element's scale is (i / run) % channels.
struct ScaleIndex {
  int64_t run, channels;

  SKIFF_HOST_DEVICE int64_t operator()(int64_t i) const { return i / run % channels; }
};

struct QuantizeBody {
  ScaleIndex scale_of;
  float lowest, highest;
  bool ties_to_even;

  // The operations are in Paddle's order, which decides how a number near a half rounds.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* scales, T* out) const {
    const T scale = scales[scale_of(i)];
    const T factor = highest * (1 / (scale <= kMinScale ? scale + T{1e-6f} : scale));
    const T level = ties_to_even ? std::rint(factor * x[i])
                                 : std::round(factor * Clamp<T>(x[i], -scale, scale));
    out[i] = Clamp<T>(level, lowest, highest);
  }
};

struct DequantizeBody {
  ScaleIndex scale_of;
  float highest;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* scales, T* out) const {
    out[i] = x[i] * scales[scale_of(i)] / highest;
  }
};

}  // namespace skiff::ops
