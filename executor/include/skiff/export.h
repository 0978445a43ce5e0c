// Between programs that train, and Paddle's inference models.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "skiff/program.h"
#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

class OpRegistry;

// The operators that compute `outputs`, with dropout and batch norm in test mode, the variables
// that they name, and feed and fetch operators. The blocks that they run stay whole, and
// assertions stay unless they need a further input.
Program ForInference(const Program& program, const std::vector<std::string>& outputs);

// Makes an inference model, which is one with feed or fetch operators, ready for a `Builder` to add
// a loss to. It drops those operators, and leaves `stop_gradient` on just the weights that
// are frozen or constant (docs/training.md). Test mode stays. Any other program comes back as
// it is.
Program ForTraining(Program program);

// Replaces the program's feed and fetch operators by those for these variables.
void SetFeedsAndFetches(Program& program, const std::vector<std::string>& inputs,
                        const std::vector<std::string>& outputs);

// Declares the results that a program leaves undeclared, which Paddle needs in order to load it,
// with the types and shapes that can be inferred. `ForInference` does this too.
void DeclareIntermediates(Program& program, const OpRegistry& ops);

// Adds the attributes that a program leaves to their defaults, which Paddle 3 needs in order to
// load it. `ForInference` does this too.
void AddDefaultAttrs(Program& program);

// Saves `ForInference(program, outputs)` as PREFIX.pdmodel, and its weights as PREFIX.pdiparams.
// A failed write leaves the old files. A kill may leave no program, but never one beside the
// weights of another.
// Returns the types of its built-in operators that Paddle 2.6 lacks; with any, only skiff runs it.
std::vector<std::string> Export(const Program& program, const std::vector<std::string>& outputs,
                                const Scope& weights, const std::filesystem::path& prefix);

}  // namespace skiff
#pragma GCC visibility pop
