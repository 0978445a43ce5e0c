#include "operators/cuda/kernel.cuh"
#include "operators/random/bodies.h"

namespace skiff::cuda {

void AddRandomKernels(KernelTable& table) {
  using namespace ops;
  Add<SampleBody, MultinomialBody>(table, kSampled);
}

}  // namespace skiff::cuda
