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
};

// MODEL is the first of `arguments`. Unless `params` is empty, it replaces the model's weights.
ModelSource OpenModel(Arguments arguments, const std::string& params,
                      InfoFile info = InfoFile::kIgnore);

// Splits the value of a flag into variable names. A comma ends a name unless it is part of a
// declared name, in which case the longest declared name wins.
std::vector<std::string> ParseNames(std::string_view flag, const std::string& list,
                                    const Program& program);

// Throws if the program has operators that skiff lacks, and lists them.
void RequireSupported(const ModelSource& source);

// Loads the weights that have a file. There may be none.
Scope LoadPresentWeights(const ModelSource& source);

// With `random_weights`, the weights that have no file get random values.
Model LoadModel(const ModelSource& source, const ModelOptions& options,
                const std::optional<ValueOptions>& random_weights);

}  // namespace skiff::cli
