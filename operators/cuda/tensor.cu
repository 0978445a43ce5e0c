#include "operators/common/bodies.h"
#include "operators/cuda/kernel.cuh"
#include "operators/index/bodies.h"
#include "operators/rearrange/bodies.h"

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
  Add<TopKBody>(table, kComparable);
  Add<PutBackBody, TakeBody>(table, kFloats);
}

}  // namespace skiff::cuda
