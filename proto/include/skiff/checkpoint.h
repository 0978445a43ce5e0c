// The state of a training run, in one file. docs/files.md describes the format.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

struct Checkpoint {
  int64_t steps = 0;  // that were taken
  uint64_t seed = 0;
  Scope variables{};  // the weights, and the optimiser's state
  // Whatever else the caller needs in order to go on.
  std::map<std::string, std::string, std::less<>> notes{};
};

// Replaces `file` in one step: a kill, a power cut or a full disk leaves the old one whole.
void SaveCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& file);

// Throws `ErrorKind::kFormat` for a file that is cut short, damaged or something else.
Checkpoint LoadCheckpoint(const std::filesystem::path& file);

}  // namespace skiff
#pragma GCC visibility pop
