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

// Model folders hold other JSON files too, so the extension alone is not enough.
bool IsNamedLikePaddle3Program(const fs::path& file) {
  return HasExtension(file, ".json") &&
         (strcasecmp(file.stem().c_str(), "inference") == 0 || !WeightsNamedLike(file).empty() ||
          IsFile(fs::path(file).replace_extension(".pdmodel")));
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
  // Paddle 3 runs the JSON, and leaves the .pdmodel of an earlier export behind when it saves.
  for (const fs::path& json : candidates(IsNamedLikePaddle3Program)) {
    if (!found.empty() && IsOtherJson(json)) continue;
    std::erase_if(found, [&](const fs::path& file) {
      return file.stem() == json.stem() && HasExtension(file, ".pdmodel");
    });
    found.push_back(json);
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

fs::path WithoutFolderLinks(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return WithoutLinks(path);
  return path.has_parent_path() ? WithoutLinks(path.parent_path()) / path.filename() : path;
}

// In a Kubernetes volume, each file is a link to the file of the same name in a linked folder, and
// an update switches that folder's link. Resolving it once keeps both files from the same version.
ModelFiles BehindSharedLink(const ModelFiles& files) {
  std::error_code error;
  const fs::path shared = fs::read_symlink(files.program, error).parent_path();
  for (const fs::path& file : {files.program, files.weights}) {
    if (error || fs::read_symlink(file, error) != shared / file.filename()) return files;
  }
  const fs::path linked = FolderOf(files.program) / shared;
  const fs::path real = WithoutLinks(linked);
  if (real == linked) return files;
  return {real / files.program.filename(), real / files.weights.filename()};
}

}  // namespace

ModelFiles FindModel(const fs::path& path) {
  const fs::path program = FindProgram(WithoutFolderLinks(path));
  return BehindSharedLink({program, FindWeights(program)});
}

}  // namespace skiff
