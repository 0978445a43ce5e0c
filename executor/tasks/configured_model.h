// What is inside a `Predictor`. Fine-tuning changes its model and its labels.

#pragma once

#include "executor/tasks/config/config.h"

namespace skiff::tasks {

struct ConfiguredModel {
  // The labels come from the file `labels`, or if that is empty, from `config` or from beside
  // `path`.
  static ConfiguredModel WithLabels(const std::filesystem::path& path, const Model& model,
                                    TaskConfig config, const std::filesystem::path& labels);

  Sample Preprocess(const cv::Mat& picture) const;
  Result Decode(std::span<const LoDTensor> outputs, const Geometry& geometry) const;

  Model model;
  TaskConfig config;
};

}  // namespace skiff::tasks
