#pragma once

#include <span>
#include <string>

#include "executor/graph/graph.h"
#include "skiff/op_registry.h"
#include "skiff/program.h"

namespace skiff {

// The persistable variables that the program writes, each once and in byte order.
std::vector<std::string> WrittenWeights(const Program& program, const OpRegistry& ops);

// The graph that computes the variables `wanted`, as they stand at the program's end. It checks the
// slots and attributes of the operators that those variables need, and does not look at the others.
// Feeds and weights have their declared metas; no other value has one yet.
Graph Import(const Program& program, std::span<const std::string> wanted, const OpRegistry& ops);

}  // namespace skiff
