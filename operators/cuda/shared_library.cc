#include "operators/cuda/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "framework/check.h"

namespace skiff::cuda {

SharedLibrary::SharedLibrary(std::string file)
    : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (!loaded()) load_error_ = dlerror();
}

void* SharedLibrary::Find(const char* symbol) {
  void* found = loaded() ? dlsym(handle_, symbol) : nullptr;
  if (found == nullptr) missing_.emplace_back(symbol);
  return found;
}

std::string SharedLibrary::problem() const {
  return loaded() ? "it lacks " + Join(missing_) : load_error_;
}

bool SharedLibrary::Usable() const {
  if (loaded() && missing_.empty()) return true;
  std::call_once(warned_, [this] {
    Log(Severity::kWarning,
        Format("cannot use {}, so much slower kernels stand in: {}", file_, problem()));
  });
  return false;
}

}  // namespace skiff::cuda
