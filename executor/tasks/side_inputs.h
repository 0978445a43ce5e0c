// The feeds of a model: the picture, and the sizes that a detector takes beside it.

#pragma once

#include "executor/tasks/config/config.h"

namespace skiff::tasks {

// Throws if the model has an input that no picture can give, or takes other than three channels.
Feeds MakeFeeds(const Model& model, const TaskConfig& config, const Sample& sample);

// Whether the model is told enough to give its boxes in the original picture's pixels.
bool KnowsOriginalSize(const Model& model);

// PaddleOCR's resizing and padding of one line.
LoDTensor LineInput(const cv::Mat& picture, const LineShape& shape, const Colors& colors);

}  // namespace skiff::tasks
