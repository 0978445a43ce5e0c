#include "operators/cuda/kernel.cuh"
#include "operators/sequence/alignment_bodies.h"
#include "operators/sequence/bodies.h"

namespace skiff::cuda {

void AddSequenceKernels(KernelTable& table) {
  using namespace ops;
  Add<SequencePoolBody, SequencePoolGradBody, RowConvBody, RowConvFilterGradBody>(table, kFloats);
  Add<CtcNormBody, CtcLossBody, CtcSlopeBody, TransducerBody, ScaleBySequenceBody>(table, kFloats);
}

}  // namespace skiff::cuda
