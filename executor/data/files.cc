#include "executor/data/files.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>

#include "framework/check.h"
#include "proto/file.h"

namespace skiff {

namespace fs = std::filesystem;

bool SamePath(const fs::path& a, const fs::path& b) {
  return fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b));
}

std::string ReadFile(const fs::path& file) {
  // A pipe or a device has no size, and may never end.
  constexpr uintmax_t kMaxStreamBytes = 512 << 20;
  std::error_code no_size;
  const uintmax_t size = fs::file_size(file, no_size);
  std::optional<std::string> bytes =
      ReadFileUpTo(file, std::max(no_size ? 0 : size, kMaxStreamBytes));
  if (bytes) return *std::move(bytes);
  Fail(ErrorKind::kIo,
       "{} gives more than {} MiB; save it as a regular file, which may have any size",
       file.string(), kMaxStreamBytes >> 20);
}

void CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    Fail(ErrorKind::kIo, "cannot create the folder {}: {}", folder.string(), error.message());
}

void WriteFile(const fs::path& file, std::string_view bytes,
               const std::function<void()>& before_rename) {
  // The rename would put a regular file in the place of a link or a device.
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status))
    Fail(ErrorKind::kIo, "cannot write {}: it exists, and is not a regular file", file.string());
  if (file.has_parent_path()) CreateFolder(file.parent_path());
  ReplaceFile(file, [&](std::ostream& out) { out << bytes; }, before_rename);
}

}  // namespace skiff
