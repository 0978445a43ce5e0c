// Adds a loss and an optimiser to a model, which gives the programs that a `Trainer` takes. The
// functions are thread-safe, and their results hold no reference to their arguments.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "skiff/optimizer.h"
#include "skiff/options.h"
#include "skiff/program.h"

#pragma GCC visibility push(default)
namespace skiff::train {

struct ObjectiveOptions {
  // The name of a variable that the model computes, or else "mse" or "cross_entropy". Those two
  // compare the model's first output with a new input named "label".
  std::string loss;
  // Null means `Adam(0.001)`. A model that has its own optimiser takes no other, and no patterns.
  std::optional<Optimizer> optimizer{};
  // Patterns of weight names, as for `Freeze` and `Unfreeze`. `unfreeze` is applied first.
  std::vector<std::string> freeze{};
  std::vector<std::string> unfreeze{};
  // Initialises the weights that the trainer is not given.
  Program startup{};
  // Null means `BuiltinOps()`. The results of any other operator must be declared, as
  // `DeclareIntermediates` does.
  const OpRegistry* ops = nullptr;
};

struct Objective {
  Program main, startup;
  std::string loss{};  // the name of the variable in `main` that is minimised
};

// Whether the program updates its own weights, as Paddle's training programs do.
bool HasOptimizer(const Program& program);

// The weights in which such a program keeps a learning rate that it does not compute. Paddle 2 sets
// them from Python.
std::vector<VarDesc> ConstantRates(const Program& program);

// Returns the inputs that training needs: those of `model`, and "label" if `loss` takes labels.
std::vector<VarDesc> TrainingInputs(const Program& model, const std::string& loss);

// `data` is the training data, with a tensor for each of `TrainingInputs`. The labels are checked,
// and are replaced in `data` by a tensor of the type and shape that the loss takes.
Objective BuildObjective(const Program& model, Feeds& data, const ObjectiveOptions& options);

}  // namespace skiff::train
#pragma GCC visibility pop
