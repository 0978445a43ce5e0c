// Writes a program with its weights beside it, and refuses to damage any other model.

#pragma once

#include <filesystem>
#include <optional>

#include "loading.h"
#include "reports.h"
#include "text.h"

namespace skiff::cli {

struct SaveOptions {
  std::filesystem::path program_file;
  const OpRegistry* ops = nullptr;
  std::filesystem::path startup_file{};  // It must not be overwritten either.
  // Whether the user named the weights, which makes it an error if there are none.
  bool has_params = false;
  // If set, the weights that have no file get random values.
  std::optional<ValueOptions> random_weights{};
};

// `program` must have the same weights as `source`.
SavedModel SaveModel(const Program& program, const ModelSource& source, const SaveOptions& options);

Rows Describe(const SavedModel& saved, const Program& program);

}  // namespace skiff::cli
