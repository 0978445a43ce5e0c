#pragma once

#include <cmath>

#include "operators/common/team.h"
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

struct IsFiniteBody {
  template <typename T>
  SKIFF_HOST_DEVICE bool operator()(int64_t i, const T* x) const {
    return std::isfinite(static_cast<Arithmetic<T>>(x[i]));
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

// Fills a tensor of any type with copies of one element.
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

// Computes one element of a sum over axes. Floats are added in double, and integers wrap around.
struct SumBody {
  Walk kept, summed;  // both over the source
  int64_t count;      // the number of positions in `summed`
  double scale;       // for floats

  int team_size() const { return TeamSizeFor({1, count, kept.count()}); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    x += kept.At(team.item()).first;
    auto total = team.Sum<Total>(
        count, [&](int64_t k) { return static_cast<Total>(x[summed.At(k).first]); });
    if constexpr (!std::is_integral_v<T>) total *= scale;
    if (team.is_leader()) out[team.item()] = static_cast<T>(total);
  }
};

}  // namespace skiff::ops
