#pragma once

#include <string>
#include <vector>

#include "skiff/program.h"

#pragma GCC visibility push(default)  // for the command
namespace skiff {

// Returns the inputs that the program marks with feed operators. There may be none.
std::vector<std::string> FedInputs(const Program& program);

// Like `ForTraining`, but it keeps the feed operators, so that the operator numbers in error
// messages are those of the user's program.
Program Differentiable(const Program& program);

}  // namespace skiff
#pragma GCC visibility pop
