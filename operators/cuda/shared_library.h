#pragma once

#include <mutex>
#include <string>
#include <vector>

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff::cuda {

// A library that is loaded at run time, for good. It may be absent.
class SharedLibrary {
 public:
  // Looks where the dynamic linker does.
  explicit SharedLibrary(std::string file);

  // Null if it is missing.
  void* Find(const char* symbol);

  const std::string& file() const { return file_; }
  bool loaded() const { return handle_ != nullptr; }
  const std::vector<std::string>& missing() const { return missing_; }

  // Why something is missing.
  std::string problem() const;

  // Whether it has all that was asked of it. The first refusal is logged.
  bool Usable() const;

 private:
  std::string file_;
  void* handle_;
  std::string load_error_;
  std::vector<std::string> missing_;
  mutable std::once_flag warned_;
};

// Declares a member that points to the function of the same name, with the type from its header.
// The class must have a `SharedLibrary library` before it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define SKIFF_IMPORT(function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>(library.Find(#function))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace skiff::cuda
#pragma GCC visibility pop
