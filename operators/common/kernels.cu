#include "operators/common/bodies.h"
#include "operators/common/gpu_copy_bodies.h"
#include "operators/common/gpu_sum_bodies.h"
#include "operators/cuda/kernel.cuh"

namespace skiff::cuda {

void AddCommonKernels(KernelTable& table) {
  using namespace ops;
  Add<CopyBody, FillBody>(table, kAllTypes);
  Add<FillFromBody>(table, kAllTypes, kAllTypes);
  Add<SumBody>(table, kNumbers);
  Add<IsFiniteBody>(table, kFloatsAndHalf);
  Add<GatherLinesBody, ScatterLinesBody, TransposeTilesBody>(table, kEachSize);
  Add<PartialSumBody>(table, kFloats, kFloats);
  Add<PartialSumBody>(table, Types<Float16, double>{}, Types<Float16, double>{});
  Add<PartialProductsBody>(table, kFloats);
}

}  // namespace skiff::cuda
