#include <strings.h>

#include <algorithm>
#include <vector>

#include "framework/check.h"
#include "proto/file.h"
#include "proto/lookalike.h"
#include "skiff/io.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) && !fs::is_directory(path, ignored);
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

bool IsNamedLikeProgram(const fs::path& file) {
  return HasExtension(file, ".pdmodel") || HasExtension(file, ".pbtxt") ||
         file.filename() == "__model__" || file.filename() == "model";
}

// The combined weights that share a program's name, if there are any.
std::vector<fs::path> WeightsNamedLike(const fs::path& program) {
  return FilesIn(FolderOf(program), [&](const fs::path& file) {
    return file.stem() == program.stem() && HasExtension(file, ".pdiparams");
  });
}

// Other JSON lies beside models too.
bool IsNamedLikePaddle3Program(const fs::path& file) {
  return HasExtension(file, ".json") &&
         (strcasecmp(file.stem().c_str(), "inference") == 0 || !WeightsNamedLike(file).empty());
}

[[noreturn]] void FailWithoutProgram(const fs::path& path, bool is_folder) {
  const std::string other = LookalikeIn(path);
  Fail(ErrorKind::kNotFound, "{}: {}", path.string(),
       !other.empty() ? "there is no program, and " + other
       : is_folder ? "the folder has no .pdmodel, .pbtxt, inference.json or __model__ file; give "
                     "the program file, or the folder that holds it"
                   : "no such file, folder or model prefix");
}

fs::path FindProgram(const fs::path& path) {
  if (IsFile(path)) return path;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const auto candidates = [&](bool (*is_program)(const fs::path&)) {
    return FilesIn(is_folder ? path : FolderOf(path), [&](const fs::path& file) {
      return (is_folder || file.stem() == path.filename()) && is_program(file);
    });
  };
  std::vector<fs::path> found = candidates(IsNamedLikeProgram);
  // Some exports hold the same model in both of Paddle's formats.
  for (const fs::path& json : candidates(IsNamedLikePaddle3Program)) {
    if (std::ranges::count(found, json.stem(), &fs::path::stem) == 0) found.push_back(json);
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) FailWithoutProgram(path, is_folder);

  std::vector<std::string> names;
  names.reserve(found.size());
  for (const fs::path& file : found) names.push_back(file.filename().string());
  Fail(ErrorKind::kValue, "{}: there are several programs, so name one of {}", path.string(),
       JoinAlternatives(names));
}

fs::path FindWeights(const fs::path& program) {
  fs::path folder = FolderOf(program);
  if (!program.has_extension()) {
    for (const char* name : {"__params__", "params"}) {
      if (IsFile(folder / name)) return folder / name;
    }
    return folder;
  }
  const std::vector<fs::path> own = WeightsNamedLike(program);
  return own.empty() ? folder : own.front();
}

}  // namespace

ModelFiles FindModel(const fs::path& path) {
  const fs::path program = FindProgram(path);
  return {program, FindWeights(program)};
}

}  // namespace skiff
