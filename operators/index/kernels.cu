#include "operators/cuda/kernel.cuh"
#include "operators/index/block_bodies.h"
#include "operators/index/bodies.h"
#include "operators/index/gpu_bodies.h"

namespace skiff::cuda {

void AddIndexKernels(KernelTable& table) {
  using namespace ops;
  Add<IsOnAxisBody, LocateBody, IsIndexBody, LinkIdsBody>(table, kIndices);
  Add<TakeBlocksBody, PutBlocksBody>(table, kAllTypes);
  Add<OneHotBody>(table, kAllTypes, kIndices);
  Add<LookupBody>(table, kEmbeddingTypes, kIndices);
  Add<LookupGradBody>(table, kFloats, kIndices);
  Add<TopKBody, RankBody>(table, kComparable);
  Add<PutBackBody, TakeBody>(table, kFloats);
  Add<SumChainsBody>(table, kFloats, kIndices);
}

}  // namespace skiff::cuda
