#include "operators/cuda/kernel.cuh"

namespace skiff::cuda {

void AddIndexKernels(KernelTable& /*table*/) {}

}  // namespace skiff::cuda
