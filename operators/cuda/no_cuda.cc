#include "framework/check.h"
#include "framework/device.h"
#include "operators/cuda/cuda.h"

namespace skiff::cuda {

int CountGpus() { return 0; }

std::unique_ptr<Device> Open(CUDAPlace place) {
  Fail(ErrorKind::kUnsupported, "cannot use cuda:{}: this build of skiff has no CUDA support",
       place.device);
}

const KernelTable& Kernels() {
  static const KernelTable kNone;
  return kNone;
}

}  // namespace skiff::cuda
