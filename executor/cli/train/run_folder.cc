#include "train/run_folder.h"

#include <sys/file.h>

#include <cerrno>

#include "fail.h"
#include "files.h"
#include "flags.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

bool HoldsProgram(const fs::path& folder) {
  try {
    FindModel(folder);
    return true;
  } catch (const Error& error) {
    return error.kind() != ErrorKind::kNotFound;  // It may hold several.
  }
}

}  // namespace

RunFolder::RunFolder(const ModelSource& source) : folder_(FLAGS_out) {
  CreateFolder(folder_);
  // The kernel drops the lock however the process ends. Some file systems have none to give.
  lock_.reset(opendir(folder_.c_str()));
  if (lock_ && flock(dirfd(lock_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    Fail("another run is training into {}", folder_.string());
  }
  RequireFree(source);
}

fs::path RunFolder::checkpoint() { return fs::path(FLAGS_out) / "checkpoint.skiff"; }

void RunFolder::CopyCompanionFiles(const ModelSource& source) const {
  const fs::path source_folder = fs::absolute(source.files.program).parent_path();
  for (const fs::directory_entry& entry : fs::directory_iterator(source_folder)) {
    const fs::path& file = entry.path();
    const std::string extension = ExtensionOf(file);
    if (extension != ".txt" && extension != ".yml" && extension != ".yaml") continue;
    const fs::path copy = folder_ / file.filename();
    if (file.filename().string().starts_with('.') || !fs::is_regular_file(file) || fs::exists(copy))
      continue;
    WriteFile(copy, ReadFile(file));
  }
}

void RunFolder::RequireFree(const ModelSource& source) const {
  if (SamePath(program(), source.files.program) || SamePath(weights(), source.weights_path)) {
    Fail("--out is {}, where the result would replace the source; give another folder",
         folder_.string());
  }
  if (fs::exists(checkpoint())) {
    if (FLAGS_resume) return;
    Fail("{} is from an earlier run; go on with --resume, or give --out another folder",
         checkpoint().string());
  }
  if (HoldsProgram(folder_) || fs::exists(weights())) {
    Fail("{} holds a model already; give --out another folder", folder_.string());
  }
}

}  // namespace skiff::cli
