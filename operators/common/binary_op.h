#pragma once

#include <cstdint>

namespace skiff::ops {

enum class BinaryOp : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum, kPower };

}  // namespace skiff::ops
