#include "operators/cuda/kernel.cuh"
#include "operators/grid/bodies.h"
#include "operators/region/bodies.h"
#include "operators/region/grad_bodies.h"

namespace skiff::cuda {

void AddSamplingKernels(KernelTable& table) {
  using namespace ops;
  Add<AffineGridBody, AffineGridGradBody, GridSamplerBody, ImageGradBody, GridGradBody>(table,
                                                                                        kFloats);
  Add<SeparableBody<PreciseTaps>, SeparableBody<AlignTaps>, RoiPoolBody, PsRoiPoolBody,
      RoiAlignGradBody, RoiPoolGradBody, AtArgmaxBody, PsRoiPoolGradBody, PreciseTangentBody,
      PreciseMapGradBody, PreciseBoxGradBody>(table, kFloats);
}

}  // namespace skiff::cuda
