#include "operators/cuda/kernel.cuh"
#include "operators/grid/bodies.h"
#include "operators/grid/gpu_bodies.h"

namespace skiff::cuda {

void AddGridKernels(KernelTable& table) {
  using namespace ops;
  Add<AffineGridBody, AffineGridGradBody, GridSamplerBody, ImageGradBody, GridGradBody,
      AffineRowsBody, AffineTermsBody, SamplePlanesBody, PointGradBody, PointBoundsBody,
      GatherPointsBody>(table, kFloats);
  Add<BlockBoundsBody>(table, Types<int32_t>{});
}

}  // namespace skiff::cuda
