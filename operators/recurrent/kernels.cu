#include "operators/cuda/kernel.cuh"
#include "operators/recurrent/bodies.h"
#include "operators/recurrent/grad_bodies.h"

namespace skiff::cuda {

void AddRecurrentKernels(KernelTable& table) {
  using namespace ops;
  Add<StateProductBody, ResetBody, CellBody, LayerDropoutBody>(table, kFloats);
  Add<StateProductGradBody, ResetGradBody, CellGradBody>(table, kFloats);
  Add<BestScoresBody, BestPathBody>(table, kFloats);
  Add<MarkPathBody>(table, kIndices);
}

}  // namespace skiff::cuda
