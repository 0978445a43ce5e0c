#include "operators/cuda/kernel.cuh"
#include "operators/recurrent/bodies.h"
#include "operators/sequence/bodies.h"

namespace skiff::cuda {

void AddSequenceKernels(KernelTable& table) {
  using namespace ops;
  Add<StateProductBody, ResetBody, CellBody, BestScoresBody, BestPathBody>(table, kFloats);
  Add<MarkPathBody>(table, kIndices);
  Add<SequencePoolBody, SequencePoolGradBody>(table, kFloats);
}

}  // namespace skiff::cuda
