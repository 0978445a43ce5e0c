#pragma once

#include <algorithm>
#include <optional>

#include "operators/common/axes.h"

namespace skiff::ops {

// The attributes of arg_max, arg_min, cumsum and log_softmax.
struct Along {
  bool largest = false;
  int64_t axis = -1;
  bool flatten = false;
  bool keepdims = false;
  int64_t dtype = -1;
  bool exclusive = false;
  bool reverse = false;

  // Returns null if all of `x` is treated as one row, as a scalar is.
  std::optional<int> Axis(const Operand& x) const {
    if (flatten) return std::nullopt;
    const int along = NormalizeAxis("axis", axis, std::max(x.rank(), 1));
    return x.rank() == 0 ? std::nullopt : std::optional(along);
  }

  AroundAxis Lines(const Operand& x) const {
    const std::optional<int> along = Axis(x);
    return along ? Around(x, *along) : AroundAxis{1, x.numel(), 1};
  }
};

}  // namespace skiff::ops
