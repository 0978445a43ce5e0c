#include "skiff/op_library.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "framework/check.h"
#include "framework/fork.h"

namespace skiff {
namespace {

static_assert(std::string_view(OpLibrary::kRelease) == SKIFF_VERSION);

const OpLibrary& OpenOpLibrary(const std::filesystem::path& file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
    Fail(ErrorKind::kIo, "no such file");
  // The loader would search for a name without a slash.
  void* handle = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    Fail(
        ErrorKind::kFormat,
        "it cannot be loaded; if it was built for another release, build it again for skiff {}: {}",
        SKIFF_VERSION, dlerror());  // NOLINT(concurrency-mt-unsafe): it is thread-local in glibc
  }
  const auto describe = reinterpret_cast<const OpLibrary* (*)()>(dlsym(handle, "skiff_op_library"));
  if (describe == nullptr) Fail(ErrorKind::kFormat, "its source has no SKIFF_OP_LIBRARY");
  const OpLibrary& library = *describe();
  if (std::string_view(library.release) != SKIFF_VERSION) {
    Fail(ErrorKind::kUnsupported, "it was built for skiff {}; build it again for this one, {}",
         library.release, SKIFF_VERSION);
  }
  if (&library.builtin_ops() != &BuiltinOps()) {
    Fail(ErrorKind::kUnsupported,
         "it is linked to another copy of libskiff; link it to the one that loads it");
  }
  return library;
}

}  // namespace

const OpRegistry& LoadOps(std::span<const std::filesystem::path> libraries) {
  using Libraries = std::vector<const OpLibrary*>;
  // These are never destroyed, since a static model may outlive anything that is.
  static auto& mutex = *new ForkSafeMutex;
  static auto& registries = *new std::map<Libraries, const OpRegistry>;

  const OpRegistry* ops = &BuiltinOps();
  Libraries loaded;
  for (const std::filesystem::path& file : libraries) {
    try {
      const OpLibrary& library = OpenOpLibrary(file);
      if (std::ranges::count(loaded, &library) > 0) continue;
      loaded.push_back(&library);
      OpRegistry more = *ops;
      library.define(more);
      const std::scoped_lock lock(mutex);
      ops = &registries.try_emplace(loaded, std::move(more)).first->second;
    } catch (const Error& error) {
      throw error.In(file.string());
    }
  }
  return *ops;
}

}  // namespace skiff
