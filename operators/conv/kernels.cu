#include "operators/conv/bodies.h"
#include "operators/conv/deformable_bodies.h"
#include "operators/conv/gpu_bodies.h"
#include "operators/cuda/kernel.cuh"

namespace skiff::cuda {

void AddConvKernels(KernelTable& table) {
  using namespace ops;
  Add<ConvBody, ConvTransposeBody, FilterGradBody, ReframeBody>(table, kFloatsAndHalf);
  Add<DirectConvBody<true>, DirectConvBody<false>>(table, kFloatAndHalf);
  Add<DeformedWindowsBody, DeformedInputGradBody, DeformedOffsetGradBody>(table, kFloats);
}

}  // namespace skiff::cuda
