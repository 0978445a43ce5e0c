#include "operators/cuda/kernel.cuh"
#include "operators/sequence/bodies.h"

namespace skiff::cuda {

void AddSequenceKernels(KernelTable& table) {
  using namespace ops;
  Add<SequencePoolBody, SequencePoolGradBody>(table, kFloats);
}

}  // namespace skiff::cuda
