#pragma once

#include <optional>

#include "skiff/program.h"

namespace skiff::ops {

// The program with each `recurrent` operator written as a `while` over tensor arrays. Null if it
// has none.
std::optional<Program> WriteOutRecurrent(const Program& program);

}  // namespace skiff::ops
