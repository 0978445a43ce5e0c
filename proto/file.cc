#include "proto/file.h"

#include <strings.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>
#include <system_error>

#include "framework/check.h"
#include "framework/stamp.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailIo(std::string_view action, const fs::path& path, int error) {
  Fail(ErrorKind::kIo, "cannot {} {}: {}", action, path.string(),
       std::generic_category().message(error));
}

}  // namespace

std::ifstream OpenFile(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) FailIo("read", path, EISDIR);
  std::ifstream file(path, std::ios::binary);
  if (!file) FailIo("read", path, errno);
  return file;
}

std::string ReadFile(const fs::path& path) {
  std::ostringstream bytes;
  bytes << OpenFile(path).rdbuf();
  return std::move(bytes).str();
}

void ReplaceFile(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) FailIo("write", path, error.value());

  const fs::path temporary = path.parent_path() / Format(".skiff-{}-{}", getpid(), NewStamp());
  try {
    std::ofstream file(temporary, std::ios::binary);
    if (file) write(file);
    if (file) file.close();
    if (!file) FailIo("write", path, errno);
    fs::rename(temporary, path, error);
    if (error) FailIo("write", path, error.value());
  } catch (...) {
    fs::remove(temporary, error);
    throw;
  }
}

bool HasExtension(const fs::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

void RefuseLookalike(std::string_view start) {
  if (start.starts_with("version https://git-lfs")) {
    Fail(ErrorKind::kFormat, "it is a Git LFS pointer; `git lfs pull` fetches the real file");
  }
  if (start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    Fail(ErrorKind::kFormat, "it is a Python pickle; export an inference model from Paddle");
  }
}

}  // namespace skiff
