// Single integers that a program may give as an attribute or as a tensor.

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

}  // namespace skiff::ops
