#include "operators/cuda/kernel.cuh"
#include "operators/index/block_bodies.h"
#include "operators/matmul/inverse_body.h"
#include "operators/reduce/bodies.h"
#include "operators/tensor/bodies.h"

namespace skiff::cuda {

void AddIndexKernels(KernelTable& table) {
  using namespace ops;
  Add<IsOnAxisBody, LocateBody>(table, kIndices);
  Add<TakeBlocksBody, PutBlocksBody, BandBody, FoldBody>(table, kAllTypes);
  Add<OneHotBody>(table, kAllTypes, kIndices);
  Add<ArgBody>(table, kScalable, kIndices);
  Add<CumsumBody, RangeBody, LinspaceBody>(table, kNumbers);
  Add<LogSoftmaxBody, LogSumExpBody, NormBody, InverseBody>(table, kFloats);
}

}  // namespace skiff::cuda
