#include "operators/common/bodies.h"
#include "operators/common/gpu_copy_bodies.h"
#include "operators/common/gpu_sum_bodies.h"
#include "operators/cuda/kernel.cuh"
#include "operators/index/bodies.h"
#include "operators/index/gpu_bodies.h"
#include "operators/rearrange/bodies.h"
#include "operators/rearrange/gpu_bodies.h"

namespace skiff::cuda {

void AddTensorKernels(KernelTable& table) {
  using namespace ops;
  Add<CopyBody, FillBody, RepeatBody>(table, kAllTypes);
  Add<FillFromBody>(table, kAllTypes, kAllTypes);
  Add<SumBody>(table, kNumbers);
  Add<IsFiniteBody, RepeatGradBody>(table, kFloatsAndHalf);
  Add<IsIndexBody>(table, kIndices);
  Add<LookupBody>(table, kFloats, kIndices);
  Add<LookupGradBody>(table, kFloats, kIndices);
  Add<TopKBody, RankBody>(table, kComparable);
  Add<PutBackBody, TakeBody>(table, kFloats);

  Add<GatherLinesBody, ScatterLinesBody, TransposeTilesBody>(table, kEachSize);
  Add<SumCopiesBody>(table, kFloatsAndHalf);
  Add<PartialSumBody>(table, kFloatsAndHalf, kFloatsAndHalf);
  Add<PartialProductsBody>(table, kFloats);
  Add<LinkIdsBody>(table, kIndices);
  Add<SumChainsBody>(table, kFloats, kIndices);
}

}  // namespace skiff::cuda
