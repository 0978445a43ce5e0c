#pragma once

#include <filesystem>
#include <span>

#include "reports.h"

namespace skiff::cli {

// Writes a .npy file for each output, and with `draw` a picture for each item of those that are
// drawable. Whatever the outputs are called, each file is directly in `folder` and has a unique
// name, which is stored in its `Output`.
void SaveOutputs(std::span<Output> outputs, const std::filesystem::path& folder, bool draw);

}  // namespace skiff::cli
