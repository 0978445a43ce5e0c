#pragma once

#include <optional>

#include "skiff/program.h"

namespace skiff {

class OpRegistry;

// Returns the program with each `recurrent` operator rewritten as a `while` over tensor arrays, or
// null if there is no such operator.
std::optional<Program> WriteOutRecurrent(const Program& program, const OpRegistry& registry);

}  // namespace skiff
