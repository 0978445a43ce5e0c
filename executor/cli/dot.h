#pragma once

#include <string>

#include "skiff/op_registry.h"
#include "skiff/program.h"

namespace skiff::cli {

// The program's data flow in Graphviz's language. The operators that `ops` lacks are red. It is
// null for an optimised program, which has none.
std::string ToDot(const Program& program, const OpRegistry* ops);

}  // namespace skiff::cli
