// Questions about a program that need neither its weights nor a run.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "skiff/op_registry.h"
#include "skiff/program.h"

#pragma GCC visibility push(default)
namespace skiff {

// The operator types in any block that `ops` lacks, each once and in byte order.
std::vector<std::string> UnsupportedOps(const Program& program,
                                        const OpRegistry& ops = BuiltinOps());

// The multiplications and additions in the convolutions and matrix products of one run. Inputs take
// their dims from `shapes`, or else from their declaration. Null if that leaves a size unknown.
std::optional<int64_t> CountFlops(const Program& program,
                                  const std::map<std::string, Dims, std::less<>>& shapes,
                                  const OpRegistry& ops = BuiltinOps());

}  // namespace skiff
#pragma GCC visibility pop
