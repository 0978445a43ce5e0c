#pragma once

#include <string>

#include "skiff/program.h"

namespace skiff::cli {

// The program's data flow in Graphviz's language. Unsupported operators are red.
std::string ToDot(const Program& program);

}  // namespace skiff::cli
