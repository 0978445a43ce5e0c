// Loads the program and the weights that the MODEL argument names, and compiles them.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command.h"
#include "random.h"
#include "skiff/io.h"
#include "skiff/model.h"

namespace skiff::cli {

struct ModelSource {
  ModelFiles files;                    // the model's own files
  std::filesystem::path weights_path;  // --params, or else the model's own weights
  FileWatch watch;                     // notices if the program file is replaced
  Program program;
  Scope initial_weights{};               // from a startup program, for those that have no file
  Scope given_weights{};                 // from NAME=FILE.npy, in place of any other
  std::vector<std::string> arguments{};  // those after MODEL that give no weight

  // Whether some weights may come from elsewhere than `weights_path`.
  bool HasOtherWeights() const {
    return !initial_weights.Names().empty() || !given_weights.Names().empty();
  }
};

// MODEL is the first of `arguments`. Unless `params` is empty, it replaces the model's weights.
ModelSource OpenModel(Arguments arguments, const std::string& params,
                      InfoFile info = InfoFile::kIgnore);

// Splits the value of a flag into variable names. A comma ends a name unless it is part of a
// declared name, in which case the longest declared name wins.
std::vector<std::string> ParseNames(std::string_view flag, const std::string& list,
                                    const Program& program);

// The file need not repeat the program's declarations of the weights that it fills.
Program LoadStartup(const std::filesystem::path& file, const Program& program);

// Runs `startup`, and returns those of the program's weights that it fills.
Scope RunStartup(const Program& startup, const Program& program, const Options& options);

// Throws if the program has operators that `ops` lacks, and lists them.
void RequireSupported(const ModelSource& source, const OpRegistry& ops);

// Loads the weights that have a file or an initial value. There may be none.
Scope LoadPresentWeights(const ModelSource& source);

// With `random_weights`, the weights that have no file get random values.
Model LoadModel(const ModelSource& source, const ModelOptions& options,
                const std::optional<ValueOptions>& random_weights);

}  // namespace skiff::cli
