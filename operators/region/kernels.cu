#include "operators/cuda/kernel.cuh"
#include "operators/region/bodies.h"
#include "operators/region/gpu_bodies.h"
#include "operators/region/grad_bodies.h"
#include "operators/region/warp_bodies.h"

namespace skiff::cuda {

void AddRegionKernels(KernelTable& table) {
  using namespace ops;
  Add<SeparableBody<PreciseTaps>, SeparableBody<AlignTaps>, RoiPoolBody, PsRoiPoolBody,
      RoiAlignGradBody, RoiPoolGradBody, AtArgmaxBody, PsRoiPoolGradBody, PreciseTangentBody,
      PreciseMapGradBody, PreciseBoxGradBody, BinWeightsBody<PreciseTaps>,
      BinWeightsBody<AlignTaps>, BinSlopesBody, ReachBody, PoolBinsBody, GatherBinsBody,
      CornerTermsBody>(table, kFloats);
  Add<DeformablePoolBody, DeformableMapGradBody, DeformableOffsetGradBody, PerspectiveBody,
      PerspectiveGradBody>(table, kFloats);
}

}  // namespace skiff::cuda
