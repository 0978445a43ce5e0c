#include "executor/data/files.h"

#include <iconv.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "executor/data/text.h"
#include "framework/check.h"
#include "proto/file.h"

namespace skiff {

namespace fs = std::filesystem;

namespace {

// Stops at the first byte that is not valid, and leaves the rest in `text`.
std::string TakeAsUtf8(std::string& text) {
  const bool is_utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    Fail(ErrorKind::kUnsupported, "this system cannot convert its encoding; save it as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::string result(2 * text.size(), '\0');
  char* in = text.data();
  char* out = result.data();
  size_t unread = text.size();
  size_t room = result.size();
  iconv(converter, &in, &unread, &out, &room);
  text.erase(0, text.size() - unread);
  result.resize(result.size() - room);
  return result;
}

}  // namespace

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

std::vector<std::string> ReadLines(const fs::path& file) {
  std::string bytes = ReadFile(file);
  const std::string text = Within(file.string(), [&] { return TakeAsUtf8(bytes); });
  std::vector<std::string> lines(1);
  for (size_t i = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    if (text[i] == '\r' || text[i] == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += text[i];
    }
  }
  if (!bytes.empty() || text.find('\0') != std::string::npos) {
    Fail(ErrorKind::kFormat, "{} is not UTF-8 text{}; save it as UTF-8", file.string(),
         bytes.empty() ? "" : Format(" at line {}", lines.size()));
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

bool HasPictureExtension(std::string_view name) {
  constexpr std::array kExtensions = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe",
                                      ".jpeg", ".jpg", ".pdf", ".png",  ".tif",  ".tiff", ".webp"};
  const std::string extension(name.substr(std::min(name.rfind('.'), name.size())));
  return std::ranges::count(kExtensions, Lowercase(extension)) > 0;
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
