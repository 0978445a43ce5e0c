#pragma once

#include <string>

#include "skiff/program.h"

namespace skiff::cli {

// The program's data flow in Graphviz's language. Unsupported operators are red, of which an
// optimised program has none.
std::string ToDot(const Program& program, bool is_optimized);

}  // namespace skiff::cli
