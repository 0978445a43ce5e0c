#pragma once

#include <cstdint>

namespace skiff::ops {

enum class BinaryOp : uint8_t { kAdd, kSubtract, kMultiply, kDivide };

}  // namespace skiff::ops
