#include "operators/cuda/kernel.cuh"
#include "operators/tensor/bodies.h"

namespace skiff::cuda {

void AddTensorKernels(KernelTable& table) {
  using namespace ops;
  Add<BandBody>(table, kAllTypes);
  Add<RangeBody, LinspaceBody>(table, kNumbers);
}

}  // namespace skiff::cuda
