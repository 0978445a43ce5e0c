// From the MODEL argument and the flags to a program, its weights and a compiled model.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "command.h"
#include "skiff/io.h"
#include "skiff/model.h"

namespace skiff::cli {

struct ModelSource {
  ModelFiles files;                    // the model's own
  std::filesystem::path weights_path;  // --params, or else the model's own
  FileWatch watch;                     // of the program's file
  Program program;
};

// MODEL is the first of `arguments`.
ModelSource OpenModel(Arguments arguments, InfoFile info = InfoFile::kIgnore);

// The variables in the value of a flag. A comma ends a name unless it is part of a declared one;
// the longest of those wins.
std::vector<std::string> ParseNames(std::string_view flag, const std::string& list,
                                    const Program& program);

// Refuses a program with operators that skiff lacks, and lists them.
void RequireSupported(const ModelSource& source);

// The inputs that the program marks with feed operators, which may be none.
std::vector<std::string> FedInputs(const Program& program);

// `ForTraining`, but with the feed operators, so that errors give the user's own positions.
Program Differentiable(const Program& program);

// The weights that have a file, which may be none.
Scope LoadPresentWeights(const ModelSource& source);

// Obeys --fetch, --place, --tf32, --threads, --reference, --seed and the limits.
ModelOptions OptionsFromFlags(const Program& program);

// Obeys those and --random_weights.
Model LoadModel(Arguments arguments);

// The flags that `LoadModel` obeys, after a command's `own`.
std::vector<Flag> WithModelFlags(std::vector<Flag> own);

}  // namespace skiff::cli
