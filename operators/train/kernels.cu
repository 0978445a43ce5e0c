#include "operators/cuda/kernel.cuh"
#include "operators/train/adaptive_bodies.h"
#include "operators/train/bodies.h"

namespace skiff::cuda {

void AddTrainKernels(KernelTable& table) {
  using namespace ops;
  Add<UniformBody, GaussianBody>(table, kFloatsAndHalf);
  Add<IncrementBody>(table, kNumbers);
  Add<SgdBody, MomentumBody, AdamTermsBody, AdamBody, BlockSquaresBody, TotalBody, ClipByNormBody>(
      table, kFloats);
  Add<AdagradBody, AdadeltaBody, AdamaxBody, RmsPropBody, FtrlBody, LarsBody, LambDirectionBody,
      LambStepBody, NextPowerBody>(table, kFloats);
}

}  // namespace skiff::cuda
