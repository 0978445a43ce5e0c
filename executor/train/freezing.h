#pragma once

#include <string>
#include <vector>

#include "skiff/program.h"

namespace skiff::train {

// Applies the patterns of `ObjectiveOptions`. If it `warns`, it lists the weights that the model
// itself keeps from training.
void ApplyFreezing(Program& program, const std::vector<std::string>& freeze,
                   const std::vector<std::string>& unfreeze, bool warns);

}  // namespace skiff::train
