#include "operators/cuda/kernel.cuh"
#include "operators/recurrent/bodies.h"

namespace skiff::cuda {

void AddRecurrentKernels(KernelTable& table) {
  using namespace ops;
  Add<StateProductBody, ResetBody, CellBody, BestScoresBody, BestPathBody>(table, kFloats);
  Add<MarkPathBody>(table, kIndices);
}

}  // namespace skiff::cuda
