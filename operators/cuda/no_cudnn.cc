// Replaces the cudnn_*.cc files in a build without cuDNN's headers.

#include "framework/check.h"
#include "operators/cuda/libraries.h"

namespace skiff::cuda {

const SharedLibrary* CudnnLibrary() { return nullptr; }

std::shared_ptr<const LibraryCall> PrepareCall(const LibraryConv& /*conv*/) {
  static std::once_flag warned;
  std::call_once(warned, Log, Severity::kWarning,
                 "this build of skiff has no cuDNN support, so much slower kernels stand in");
  return nullptr;
}

std::shared_ptr<const LibraryCall> PrepareCall(const LibraryGrid& /*grid*/) { return nullptr; }

}  // namespace skiff::cuda
