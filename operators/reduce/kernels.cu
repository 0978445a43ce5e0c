#include "operators/cuda/kernel.cuh"
#include "operators/reduce/bodies.h"
#include "operators/reduce/scan_bodies.h"

namespace skiff::cuda {

void AddReduceKernels(KernelTable& table) {
  using namespace ops;
  Add<FoldBody>(table, kAllTypes);
  Add<ArgBody>(table, kScalable, kIndices);
  Add<CumsumBody>(table, kNumbers);
  Add<LinearScanBody>(table, kScanned);
  Add<LogCumSumExpBody, LogSoftmaxBody, LogSumExpBody, NormBody>(table, kFloats);
}

}  // namespace skiff::cuda
