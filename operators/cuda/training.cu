#include "operators/cuda/kernel.cuh"
#include "operators/loss/bodies.h"
#include "operators/train/bodies.h"

namespace skiff::cuda {

void AddTrainingKernels(KernelTable& table) {
  using namespace ops;
  Add<CrossEntropyBody>(table, kFloats, kLabels);
  Add<CrossEntropyGradBody>(table, kFloats, kLabels);
  Add<CountKeptBody, SigmoidCrossEntropyBody, SigmoidCrossEntropyGradBody, HuberBody, SmoothL1Body>(
      table, kFloats);
  Add<AccuracyBody>(table, kIndices);
  Add<UniformBody, GaussianBody>(table, kFloatsAndHalf);
  Add<IncrementBody>(table, kNumbers);
  Add<SgdBody, MomentumBody, AdamTermsBody, AdamBody, BlockSquaresBody, TotalBody, ClipByNormBody>(
      table, kFloats);
}

}  // namespace skiff::cuda
