#pragma once

#include <mutex>
#include <string>
#include <vector>

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff::cuda {

// A library that is loaded at run time and never unloaded. It may be absent.
class SharedLibrary {
 public:
  // Searches the dynamic linker's path for `file`.
  explicit SharedLibrary(std::string file);

  // Returns the symbol's address, or null if it is missing.
  void* Find(const char* symbol);

  const std::string& file() const { return file_; }
  bool loaded() const { return handle_ != nullptr; }
  const std::vector<std::string>& missing() const { return missing_; }

  // Explains why the library or one of its symbols is missing.
  std::string problem() const;

  // Whether every requested symbol was found. The first failure is logged.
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
