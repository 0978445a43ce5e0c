#pragma once

#include <optional>

#include "skiff/op_registry.h"
#include "skiff/program.h"

namespace skiff {

// Returns a training program of Paddle's in the form that skiff runs, or null if it has that form
// already. An optimiser of several weights becomes one for each. Gradients that skiff cannot
// run as they are become the ones that it derives itself.
std::optional<Program> AdoptTrainingProgram(const Program& program, const OpRegistry& ops);

}  // namespace skiff
