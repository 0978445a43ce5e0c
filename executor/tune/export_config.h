// The toolkit's file for a fine-tuned model.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "skiff/tasks/predictor.h"

namespace skiff::train {

struct ConfigFile {
  std::string name;  // such as "inference.yml"
  std::string text;
};

// Says in a toolkit's terms what `given` says, and fills what it leaves open with what suits the
// model. Without `given`, the task comes from the model's output too.
ConfigFile DescribeModel(const Model& model, const std::optional<tasks::Preprocessing>& given,
                         std::string& remark);

// Returns the same with other labels, and with the names that `Export` gives the model's files.
ConfigFile Relabel(const ConfigFile& config, const std::vector<std::string>& labels);

}  // namespace skiff::train
