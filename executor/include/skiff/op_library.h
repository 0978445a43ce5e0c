// Operators of your own in a shared library, for the command, the server, C and Python.
// docs/writing-programs.md builds one.
//
//   SKIFF_OP_LIBRARY(ops) { ops.Define<Snake>("snake", "...").In("X")...; }

#pragma once

#include <filesystem>
#include <span>

#include "skiff/op_registry.h"

#pragma GCC visibility push(default)
namespace skiff {

// What such a library exports. The first member is the same in every release.
struct OpLibrary {
  // A library works only with the release whose headers it was compiled with.
  static constexpr const char* kRelease = "0.1.0";

  const char* release;
  const OpRegistry& (*builtin_ops)();  // tells which copy of libskiff it is linked to
  void (*define)(OpRegistry& ops);
};

// Returns skiff's operators together with those of the libraries, which are files and are never
// searched for. Loading one runs its code. The libraries and the result last as long as the
// process. It is thread-safe.
const OpRegistry& LoadOps(std::span<const std::filesystem::path> libraries);

}  // namespace skiff
#pragma GCC visibility pop

// Starts the function that adds a library's operators to `registry`. Use it once, outside any
// namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define SKIFF_OP_LIBRARY(registry)                                                         \
  static void SkiffDefineOps(::skiff::OpRegistry& registry);                               \
  extern "C" [[gnu::visibility("default")]] const ::skiff::OpLibrary* skiff_op_library() { \
    static constexpr ::skiff::OpLibrary kLibrary{::skiff::OpLibrary::kRelease,             \
                                                 ::skiff::BuiltinOps, SkiffDefineOps};     \
    return &kLibrary;                                                                      \
  }                                                                                        \
  static void SkiffDefineOps(::skiff::OpRegistry& registry)
// NOLINTEND(bugprone-macro-parentheses)
