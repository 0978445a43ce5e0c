#include "operators/cuda/kernel.cuh"
#include "operators/special/bodies.h"

namespace skiff::cuda {

void AddSpecialKernels(KernelTable& table) {
  using namespace ops;
  Add<SpecialBody, SpecialPairBody>(table, kFloats);
}

}  // namespace skiff::cuda
