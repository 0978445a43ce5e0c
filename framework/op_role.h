// Paddle's attribute op_role, whose bits tell which part of training an operator belongs to.

#pragma once

#include <cstdint>

#include "skiff/program.h"

namespace skiff {

inline constexpr int32_t kBackwardRole = 1;
inline constexpr int32_t kOptimizeRole = 2;
inline constexpr int32_t kLossRole = 256;

inline bool HasRole(const OpDesc& op, int32_t role) {
  const auto* bits = std::get_if<int32_t>(op.FindAttr("op_role"));
  return bits != nullptr && (*bits & role) == role;
}

}  // namespace skiff
