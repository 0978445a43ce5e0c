#pragma once

#include "operators/common/walk.h"

namespace skiff::ops {

struct CopyBody {
  Walk walk;  // over the source and the target

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* target, const T* source) const {
    const Walk::Offsets at = walk.At(i);
    target[at.second] = source[at.first];
  }
};

struct FillBody {
  double real;
  int64_t integer;  // the same value, for when a double cannot hold it

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out) const {
    if constexpr (std::is_same_v<T, int64_t>) {
      out[i] = integer;
    } else {
      out[i] = Saturate<T>(real);
    }
  }
};

// Fills with one element, of any type.
struct FillFromBody {
  template <typename T, typename Value>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const Value* value) const {
    if constexpr (std::is_same_v<T, Value>) {
      out[i] = *value;
    } else {
      out[i] = Saturate<T>(static_cast<double>(*value));
    }
  }
};

}  // namespace skiff::ops
