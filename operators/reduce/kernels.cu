#include "operators/cuda/kernel.cuh"
#include "operators/reduce/bodies.h"

namespace skiff::cuda {

void AddReduceKernels(KernelTable& table) {
  using namespace ops;
  Add<FoldBody>(table, kAllTypes);
  Add<ArgBody>(table, kScalable, kIndices);
  Add<CumsumBody>(table, kNumbers);
  Add<LogSoftmaxBody, LogSumExpBody, NormBody>(table, kFloats);
}

}  // namespace skiff::cuda
