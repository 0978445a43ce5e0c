// In place of cudnn.cc, for a build without cuDNN's headers.

#include "framework/check.h"
#include "operators/cuda/libraries.h"

namespace skiff::cuda {

const SharedLibrary* CudnnLibrary() { return nullptr; }

std::shared_ptr<const LibraryCall> PrepareCudnn(const LibraryConv& /*conv*/) {
  static std::once_flag warned;
  std::call_once(warned, Log, Severity::kWarning,
                 "this build of skiff has no cuDNN support, so much slower kernels stand in");
  return nullptr;
}

}  // namespace skiff::cuda
