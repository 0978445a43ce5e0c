// The instructions that compute one value from others.

#pragma once

#include <span>
#include <string_view>

#include "tests/ptx/kernel.h"

namespace skiff::ptx {

// The function for an opcode that is split at its dots, as in {"mul", "wide", "u32"}, and has no
// modifier for the rounding of a float. Null if there is none.
Function FindFunction(std::span<const std::string_view> opcode);

}  // namespace skiff::ptx
