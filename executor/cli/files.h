#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace skiff::cli {

// With its dot, in lower case.
std::string ExtensionOf(const std::filesystem::path& file);

// Sees through links, and works for files that do not exist yet.
bool SamePath(const std::filesystem::path& a, const std::filesystem::path& b);

// Reads pipes too.
std::string ReadFile(const std::filesystem::path& file);

// With its parents. It may exist already.
void CreateFolder(const std::filesystem::path& folder);

// New contents for a file, which wait under a temporary name beside it. Unless they are committed,
// the file stays as it was.
class StagedFile {
 public:
  StagedFile(std::filesystem::path file, std::string_view bytes);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void Commit();

 private:
  void Discard();

  std::filesystem::path file_;
  std::filesystem::path temporary_;
};

// Replaces the file in one step.
void WriteFile(const std::filesystem::path& file, std::string_view bytes);

// Writes to standard output, and throws if that fails.
void Print(std::string_view text);

}  // namespace skiff::cli
