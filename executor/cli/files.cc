#include "files.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <memory>
#include <system_error>

#include "fail.h"
#include "text.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

std::string LastError() { return std::generic_category().message(errno); }

fs::path TemporaryBeside(const fs::path& file) {
  static int count = 0;
  return file.parent_path() / fmt::format(".skiff-{}-{}.tmp", getpid(), count++);
}

}  // namespace

std::string ExtensionOf(const fs::path& file) { return Lowercase(file.extension().string()); }

bool SamePath(const fs::path& a, const fs::path& b) {
  return fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b));
}

std::string ReadFile(const fs::path& file) {
  // A pipe or a device may never end.
  constexpr uintmax_t kMostFromStream = 512 << 20;
  std::error_code no_size;
  const uintmax_t size = fs::file_size(file, no_size);
  std::ifstream stream(file, std::ios::binary);
  std::string bytes;
  if (!no_size) bytes.reserve(size);
  std::array<char, 1 << 16> block;
  while (stream) {
    stream.read(block.data(), block.size());
    const auto count = static_cast<size_t>(stream.gcount());
    if (bytes.size() + count > std::max(no_size ? 0 : size, kMostFromStream))
      Fail("{} gives more than {} MiB; save it as a regular file, which may have any size",
           file.string(), kMostFromStream >> 20);
    bytes.append(block.data(), count);
  }
  if (!stream.eof()) Fail("cannot read {}: {}", file.string(), LastError());
  return bytes;
}

void CreateFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) Fail("cannot create the folder {}: {}", folder.string(), error.message());
}

StagedFile::StagedFile(fs::path file, std::string_view bytes)
    : file_(std::move(file)), temporary_(TemporaryBeside(file_)) {
  // Renaming would put a plain file in the place of a link or a device.
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(file_, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    Fail("cannot write {}: it exists, and is not a regular file", file_.string());
  }
  if (file_.has_parent_path()) CreateFolder(file_.parent_path());

  // On the disk before it is renamed, so that a power cut leaves no empty file in the old one's
  // place.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(temporary_.c_str(), "wb"),
                                                               std::fclose);
  if (stream && std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size() &&
      std::fflush(stream.get()) == 0 && fsync(fileno(stream.get())) == 0)
    return;
  const std::string cause = LastError();
  Discard();
  Fail("cannot write {}: {}", file_.string(), cause);
}

StagedFile::~StagedFile() { Discard(); }

void StagedFile::Commit() {
  std::error_code error;
  fs::rename(temporary_, file_, error);
  if (error) Fail("cannot write {}: {}", file_.string(), error.message());
}

void StagedFile::Discard() {
  std::error_code ignored;
  fs::remove(temporary_, ignored);
}

void WriteFile(const fs::path& file, std::string_view bytes) { StagedFile(file, bytes).Commit(); }

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    Fail("cannot write to standard output: {}", LastError());
  }
}

}  // namespace skiff::cli
