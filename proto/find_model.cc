#include <algorithm>
#include <vector>

#include "framework/check.h"
#include "proto/file.h"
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

// Other JSON lies beside models too.
bool IsNamedLikePaddle3Program(const fs::path& file) {
  return HasExtension(file, ".json") &&
         (file.stem() == "inference" || IsFile(fs::path(file).replace_extension(".pdiparams")));
}

// The files in `folder` that satisfy `wanted`, by name. Hidden ones, such as the "._" twins that
// macOS adds to archives, do not count.
template <typename Predicate>
std::vector<fs::path> FilesIn(const fs::path& folder, Predicate wanted) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& file = entry->path();
    if (!file.filename().string().starts_with('.') && wanted(file) && IsFile(file)) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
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
  // Some exports hold the same model in both of Paddle's formats.
  std::vector<fs::path> found = candidates(IsNamedLikeProgram);
  if (found.empty()) found = candidates(IsNamedLikePaddle3Program);
  if (found.size() == 1) return found.front();

  if (found.empty()) {
    Fail(ErrorKind::kNotFound, "{}: {}", path.string(),
         is_folder ? "the folder has no .pdmodel, .pbtxt, inference.json or __model__ file"
                   : "no such file, folder or model prefix");
  }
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
  const std::vector<fs::path> own = FilesIn(folder, [&](const fs::path& file) {
    return file.stem() == program.stem() && HasExtension(file, ".pdiparams");
  });
  return own.empty() ? folder : own.front();
}

}  // namespace

ModelFiles FindModel(const fs::path& path) {
  const fs::path program = FindProgram(path);
  return {program, FindWeights(program)};
}

}  // namespace skiff
