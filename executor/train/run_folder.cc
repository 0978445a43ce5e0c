#include "skiff/train/run_folder.h"

#include <dirent.h>
#include <sys/file.h>

#include <cerrno>
#include <utility>

#include "executor/data/files.h"
#include "framework/check.h"
#include "proto/file.h"

namespace skiff::train {
namespace {

namespace fs = std::filesystem;

bool HoldsProgram(const fs::path& folder) {
  try {
    FindModel(folder);
    return true;
  } catch (const Error& error) {
    return error.kind() != ErrorKind::kNotFound;  // The folder may hold several programs.
  }
}

}  // namespace

RunFolder::RunFolder(RunFolderOptions options)
    : RunFiles(options.path), options_(std::move(options)) {
  CreateFolder(options_.path);
  // The kernel releases the lock however the process ends. Some file systems have no locks, and
  // there the run goes ahead without one.
  if (DIR* folder = opendir(options_.path.c_str())) {
    lock_ = std::shared_ptr<DIR>(folder, closedir);
    if (flock(dirfd(folder), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      Fail("another run is training into {}", options_.path.string());
  }
  RequireNothingToOverwrite();
}

void RunFolder::CopyCompanionFiles() const {
  if (options_.source.program.empty()) return;
  const auto is_companion = [](const fs::path& file) {
    return HasExtension(file, ".txt") || HasExtension(file, ".yml") || HasExtension(file, ".yaml");
  };
  for (const fs::path& file : FilesIn(FolderOf(options_.source.program), is_companion)) {
    const fs::path copy = options_.path / file.filename();
    if (!fs::exists(copy)) WriteFile(copy, ReadFile(file));
  }
}

void RunFolder::RequireNothingToOverwrite() const {
  const auto replaces = [](const fs::path& result, const fs::path& source) {
    return !source.empty() && SamePath(result, source);
  };
  if (replaces(program(), options_.source.program) ||
      replaces(weights(), options_.source.weights)) {
    Fail(
        "RunFolderOptions::path is {}, where the result would replace the source; give another "
        "folder",
        options_.path.string());
  }
  if (fs::exists(checkpoint())) {
    if (options_.resume) return;
    Fail(
        "{} is from an earlier run; continue it with RunFolderOptions::resume, or give "
        "RunFolderOptions::path another folder",
        checkpoint().string());
  }
  if (HoldsProgram(options_.path) || fs::exists(weights())) {
    Fail("{} holds a model already; give RunFolderOptions::path another folder",
         options_.path.string());
  }
}

}  // namespace skiff::train
