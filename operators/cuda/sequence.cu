#include "operators/cuda/kernel.cuh"

namespace skiff::cuda {

void AddSequenceKernels(KernelTable& /*table*/) {}

}  // namespace skiff::cuda
