#include "operators/cuda/kernel.cuh"
#include "operators/grid/bodies.h"
#include "operators/grid/gpu_bodies.h"
#include "operators/region/bodies.h"
#include "operators/region/gpu_bodies.h"
#include "operators/region/grad_bodies.h"

namespace skiff::cuda {

void AddSamplingKernels(KernelTable& table) {
  using namespace ops;
  Add<AffineGridBody, AffineGridGradBody, GridSamplerBody, ImageGradBody, GridGradBody>(table,
                                                                                        kFloats);
  Add<SeparableBody<PreciseTaps>, SeparableBody<AlignTaps>, RoiPoolBody, PsRoiPoolBody,
      RoiAlignGradBody, RoiPoolGradBody, AtArgmaxBody, PsRoiPoolGradBody, PreciseTangentBody,
      PreciseMapGradBody, PreciseBoxGradBody>(table, kFloats);

  Add<BinWeightsBody<PreciseTaps>, BinWeightsBody<AlignTaps>, BinSlopesBody, ReachBody,
      PoolBinsBody, GatherBinsBody, CornerTermsBody>(table, kFloats);
  Add<AffineRowsBody, AffineTermsBody, SamplePlanesBody, PointGradBody, PointBoundsBody,
      GatherPointsBody>(table, kFloats);
  Add<BlockBoundsBody>(table, Types<int32_t>{});
}

}  // namespace skiff::cuda
