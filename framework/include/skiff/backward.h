// Differentiating a program. docs/gradients.md explains the rules.
//
// Both functions append gradient operators through the builder of their arguments, and may add
// outputs and copies to the operators before. If they throw, the program is as it was.

#pragma once

#include <vector>

#include "skiff/builder.h"

#pragma GCC visibility push(default)
namespace skiff {

struct GradientOptions {
  // The weight of each element, for each of the targets. Without any, all weights are 1.
  std::vector<Variable> cotangents{};
  // Gives zeros for an input that the targets do not depend on, which is otherwise refused.
  bool allow_unused = false;
};

// The gradient of the weighted sum of `targets`, for each of `inputs`. They are ordinary variables,
// so they can be differentiated in turn. The `stop_gradient` of the inputs themselves is ignored.
std::vector<Variable> Gradients(const std::vector<Variable>& targets,
                                const std::vector<Variable>& inputs,
                                const GradientOptions& options = {});

struct ParameterGradient {
  Variable parameter, gradient;
};

// The gradient of the sum of `loss`, for each parameter that it depends on; there may be none. A
// parameter is a persistable variable of a float type, without `stop_gradient`, that is not an
// operator's state, as the running statistics of a batch norm are.
std::vector<ParameterGradient> AppendBackward(const Variable& loss);

}  // namespace skiff
#pragma GCC visibility pop
