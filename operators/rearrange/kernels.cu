#include "operators/cuda/kernel.cuh"
#include "operators/rearrange/bodies.h"
#include "operators/rearrange/gpu_bodies.h"
#include "operators/rearrange/resample_bodies.h"

namespace skiff::cuda {

void AddRearrangeKernels(KernelTable& table) {
  using namespace ops;
  Add<PickSlicesBody, RepeatBody>(table, kAllTypes);
  Add<BlendSlicesBody, RepeatGradBody, SumCopiesBody>(table, kFloatsAndHalf);
}

}  // namespace skiff::cuda
