// The models and pipelines that the arguments of `skiff serve` name.

#pragma once

#include <vector>

#include "command.h"
#include "skiff/serve/server.h"

namespace skiff::cli {

// Loads nothing yet. Each model's `load` reads the flags.
std::vector<serve::NamedModel> ServedFromFlags(Arguments arguments);

}  // namespace skiff::cli
