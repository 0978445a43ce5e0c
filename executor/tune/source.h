// The model that is to be fine-tuned, as it was exported.

#pragma once

#include "executor/tune/export_config.h"
#include "executor/tune/task.h"

namespace skiff::train {

struct Source {
  // Adds to `remarks` if it must choose the preprocessing.
  static Source Load(const std::filesystem::path& path, const FineTuneOptions& options,
                     Strings& remarks);

  ModelFiles files;
  Program program;  // whose first output is trained
  Scope weights;
  ConfigFile config_file;
  tasks::ConfiguredModel configured;
  int64_t classes;
};

// For a model that runs beside the training, on one picture at a time.
ModelOptions ForValidation(ModelOptions options);

}  // namespace skiff::train
