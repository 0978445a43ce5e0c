#include <dirent.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "framework/check.h"
#include "proto/file.h"
#include "skiff/io.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

struct OtherModel {
  const char *extension, *advice;
};

constexpr auto kOtherModels = std::to_array<OtherModel>({
    {".pdparams", "a pickled checkpoint; export an inference model from Paddle"},
    {".onnx", "an ONNX model; give the Paddle model that it was converted from"},
    {".nb", "a Paddle Lite model; give the Paddle model that it was converted from"},
});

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
// macOS adds to archives, do not count, and nor do pipes, which would block.
template <typename Predicate>
std::vector<fs::path> FilesIn(const fs::path& folder, Predicate wanted) {
  std::vector<fs::path> files;
  // libstdc++'s directory_iterator ends the process if it runs out of memory.
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const fs::path file = folder / entry->d_name;
    std::error_code ignored;
    if (entry->d_name[0] != '.' && wanted(file) && fs::is_regular_file(file, ignored))
      files.push_back(file);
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
    for (const OtherModel& other : kOtherModels) {
      const std::vector<fs::path> files =
          FilesIn(path, [&](const fs::path& file) { return HasExtension(file, other.extension); });
      if (files.empty()) continue;
      Fail(ErrorKind::kNotFound, "{}: there is no program, and {} is {}", path.string(),
           files.front().filename().string(), other.advice);
    }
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
