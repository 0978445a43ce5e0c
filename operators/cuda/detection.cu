#include "operators/cuda/kernel.cuh"

namespace skiff::cuda {

void AddDetectionKernels(KernelTable& /*table*/) {}

}  // namespace skiff::cuda
