#include "proto/file.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <sstream>
#include <system_error>
#include <utility>

#include "framework/check.h"
#include "proto/lookalike.h"
#include "skiff/io.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailIo(std::string_view action, const fs::path& path, int error) {
  Fail(ErrorKind::kIo, "cannot {} {}: {}", action, path.string(),
       std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

// Opens and locks the temporary file of `path`. Every writer uses the same name, so the files of
// killed processes cannot pile up, and the lock serialises concurrent writers.
Descriptor LockTemporaryFile(const fs::path& temporary, const fs::path& path) {
  while (true) {
    Descriptor file(temporary, O_WRONLY | O_CREAT | O_NOFOLLOW);
    if (file.number() < 0) FailIo("write", path, errno);
    if (flock(file.number(), LOCK_EX) != 0 && errno == EINTR) continue;
    // The writer that held the lock may have renamed the file meanwhile.
    struct stat held{};
    struct stat named{};
    if (fstat(file.number(), &held) != 0) FailIo("write", path, errno);
    if (stat(temporary.c_str(), &named) == 0 && named.st_ino == held.st_ino) return file;
  }
}

// Returns a text that changes when the file does. It is empty for anything but a regular file.
std::string IdentityOf(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return Format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

std::ifstream OpenFile(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) FailIo("read", path, EISDIR);
  std::ifstream file(path, std::ios::binary);
  if (!file) FailIo("read", path, errno);
  return file;
}

std::ifstream OpenRegularFile(const fs::path& path) {
  if (std::error_code ignored; fs::is_other(path, ignored))
    Fail(ErrorKind::kIo, "cannot read {}: it is not a regular file", path.string());
  return OpenFile(path);
}

std::optional<std::string> ReadFileUpTo(const fs::path& path, uintmax_t max_bytes) {
  std::ifstream file = OpenFile(path);
  std::string bytes;
  std::error_code no_size;  // A pipe has no size.
  if (const uintmax_t size = fs::file_size(path, no_size); !no_size) {
    if (size > max_bytes) return std::nullopt;
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    const auto count = static_cast<size_t>(file.gcount());
    if (count > max_bytes - bytes.size()) return std::nullopt;
    bytes.append(block.data(), count);
  }
  if (file.bad()) FailIo("read", path, errno);
  return bytes;
}

std::string ReadRegularFile(const fs::path& path) {
  OpenRegularFile(path);
  return ReadFileUpTo(path, UINTMAX_MAX).value_or("");
}

std::string BytesOf(const std::function<void(std::ostream&)>& write) {
  std::ostringstream stream;
  // Otherwise the stream would swallow std::bad_alloc and return truncated bytes.
  stream.exceptions(std::ios::badbit);
  write(stream);
  return std::move(stream).str();
}

void ReplaceFile(const fs::path& path, const std::function<void(std::ostream&)>& write,
                 const std::function<void()>& before_rename) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) FailIo("write", path, error.value());

  const fs::path folder = FolderOf(path);
  const fs::path temporary = folder / Format(".skiff-{:x}.tmp", fs::hash_value(path.filename()));
  const Descriptor lock = LockTemporaryFile(temporary, path);
  try {
    std::ofstream file(temporary, std::ios::binary);
    if (file) write(file);
    if (file) file.close();
    if (!file || fsync(lock.number()) != 0) FailIo("write", path, errno);
    if (before_rename) before_rename();
    fs::rename(temporary, path, error);
    if (error) FailIo("write", path, error.value());
  } catch (...) {
    fs::remove(temporary, error);
    throw;
  }
  // Syncing the folder makes the rename durable. Some file systems refuse; after a crash, they
  // then have either the old file or the new one, complete.
  fsync(Descriptor(folder, O_RDONLY | O_DIRECTORY).number());
}

void ReplaceModelFiles(const fs::path& program_file, std::string_view program,
                       const fs::path& weights_file, std::string_view weights) {
  const auto remove_other_program = [&] {
    std::vector<fs::path> others = FilesIn(FolderOf(program_file), [&](const fs::path& file) {
      // The marks of frozen weights belong to the weights that are being replaced.
      if (file.stem() == weights_file.filename() && HasExtension(file, ".info")) return true;
      return file.stem() == program_file.stem() && HasExtension(file, ".json") &&
             !IsOtherJson(file);
    });
    std::error_code error;
    if (fs::is_regular_file(program_file, error) &&
        ReadFileUpTo(program_file, program.size()) != program)
      others.push_back(program_file);
    for (const fs::path& other : others) {
      fs::remove(other, error);
      if (error) FailIo("remove", other, error.value());
    }
  };
  const auto replace_weights = [&] {
    ReplaceFile(weights_file, [&](std::ostream& out) { out << weights; }, remove_other_program);
  };
  ReplaceFile(program_file, [&](std::ostream& out) { out << program; }, replace_weights);
}

FileWatch::FileWatch(fs::path file) : file_(std::move(file)), identity_(IdentityOf(file_)) {}

void FileWatch::RequireUnchanged() const {
  if (IdentityOf(file_) == identity_) return;
  Fail(ErrorKind::kIo, "{} was replaced while the model was being loaded; load it again",
       file_.string());
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

fs::path WithoutLinks(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (error) return folder;
  return real / "" == (fs::absolute(folder, error) / "").lexically_normal() ? folder : real;
}

bool HasExtension(const fs::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

std::vector<fs::path> FilesIn(const fs::path& folder,
                              const std::function<bool(const fs::path&)>& wanted) {
  std::vector<fs::path> files;
  std::error_code error;  // A folder that cannot be read counts as empty.
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& file = entry->path();
    std::error_code ignored;
    if (!file.filename().native().starts_with('.') && wanted(file) &&
        entry->is_regular_file(ignored))
      files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace skiff
