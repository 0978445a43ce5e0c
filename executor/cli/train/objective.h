// From the flags of `train` to a program that holds its loss and its optimiser.

#pragma once

#include <string>
#include <vector>

#include "skiff/options.h"
#include "skiff/program.h"

namespace skiff::cli {

struct Objective {
  Program main, startup;
  std::string loss{};
};

// Whether the program updates its own weights, as Paddle's training programs do.
bool HasOptimizer(const Program& program);

// The inputs of `model`, and `label` if --loss needs it.
std::vector<VarDesc> TrainingInputs(const Program& model);

// Obeys --loss, --startup, --freeze, --unfreeze and the optimiser's flags. It gives the labels in
// `data` the type and the shape that the loss takes.
Objective BuildObjective(const Program& model, Feeds& data);

}  // namespace skiff::cli
