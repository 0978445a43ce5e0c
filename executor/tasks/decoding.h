// From a model's outputs for one picture to its result. Each throws if the outputs have another
// form than its task needs.

#pragma once

#include <span>
#include <vector>

#include "executor/tasks/config/config.h"

namespace skiff::tasks {

std::vector<Class> DecodeClasses(const LoDTensor& scores, const TaskConfig& config);

// Unless the boxes are `in_original` pixels, `geometry` takes them back there.
std::vector<Box> DecodeBoxes(std::span<const LoDTensor> outputs, const TaskConfig& config,
                             const Geometry& geometry, bool in_original);

std::vector<Box> DecodeTextBoxes(const LoDTensor& map, const TaskConfig& config,
                                 const Geometry& geometry);

// It takes the output with the id of each pixel, or else the first, with a score for each class.
Mask DecodeMask(std::span<const LoDTensor> outputs, const TaskConfig& config,
                const Geometry& geometry);

}  // namespace skiff::tasks
