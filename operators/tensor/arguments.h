// Single integers that a program may give as an attribute or as a tensor, and how ranges are read.

#pragma once

#include <optional>
#include <string_view>

#include "operators/common/axes.h"

namespace skiff::ops {

// The one element of `slot` if that is present, or else the attribute.
inline Dim IntFrom(const OpContext& ctx, std::string_view slot, int64_t attribute) {
  RequireNumel(ctx.In(slot), 1);
  return IntsFrom(ctx, {slot}, {attribute}).value_or(Shape(1)).front();
}

// The same for an axis, which is null while its tensor is not known.
inline std::optional<int> AxisFrom(const OpContext& ctx, std::string_view slot, int64_t attribute,
                                   int rank) {
  const Dim axis = IntFrom(ctx, slot, attribute);
  if (!axis.known()) return std::nullopt;
  return NormalizeAxis("axis", axis.value(), rank);
}

// Whether a range that starts beyond its end is empty. Before Paddle 3 it is an error.
inline bool AllowsBackwardRanges(const OpContext& ctx) { return ctx.paddle_version() >= 3'000'000; }

}  // namespace skiff::ops
