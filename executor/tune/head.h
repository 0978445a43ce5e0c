// The last layer of a model, and the way from there to its output.

#pragma once

#include <string>
#include <vector>

#include "skiff/builder.h"
#include "skiff/scope.h"

namespace skiff::train {

// The operator that gives `name` its value, behind any that only copy, cast or reshape it. It is
// null for an input or a weight.
const OpDesc* SourceOf(const Program& program, const std::string& name);

struct Logits {
  Variable values;
  int axis;  // of the classes
};

// What the output's softmax or arg_max takes, or else the output itself.
Logits LogitsBehind(const Variable& output);

// Gives the model a class for each of `after`, in place of `before`. A class of both keeps its
// weights. Returns the names of the head's weights.
std::vector<std::string> ReplaceHead(Program& program, Scope& weights,
                                     const std::vector<std::string>& before,
                                     const std::vector<std::string>& after);

}  // namespace skiff::train
