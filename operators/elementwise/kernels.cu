#include "operators/cuda/kernel.cuh"
#include "operators/elementwise/bodies.h"
#include "operators/elementwise/gpu_bodies.h"
#include "operators/elementwise/logic_bodies.h"
#include "operators/elementwise/math_bodies.h"
#include "operators/elementwise/quantize.h"

namespace skiff::cuda {

void AddElementwiseKernels(KernelTable& table) {
  using namespace ops;
  Add<BinaryBody, RelationBody, PredicateBody, WhereBody>(table, kAllTypes);
  Add<BitwiseBody>(table, kBitPatterns);
  Add<IsNonzeroBody>(table, kIndices);
  Add<UnaryBody<Relu>, UnaryBody<Relu6>, UnaryBody<Sigmoid>, UnaryBody<HardSigmoid>,
      UnaryBody<Swish>, UnaryBody<HardSwish>, UnaryBody<Clip>, PiecewiseGradBody, DropoutBody,
      DropoutGradBody>(table, kFloatsAndHalf);
  Add<UnaryBody<Math>, PairingBody, ClipByTensorsBody>(table, kNumbers);
  Add<UnaryBody<Activation>, BinaryPacksBody, ActivatePacksBody>(table, kFloatAndHalf);
  Add<UnaryBody<Scale>>(table, kScalable);
  Add<ScaleByTensorBody>(table, kScalable, kNumbers);
  AddDifferent<CastBody>(table, kAllTypes);
  AddDifferent<CastBody>(table, Types<BFloat16, float>{});
  Add<CastBody>(table, Types<int32_t>{}, kShortIntegers);
  Add<CastBody>(table, kShortIntegers, Types<int32_t>{});
  Add<QuantizeBody, DequantizeBody>(table, kFloats);
  Add<SlopePacksBody>(table, Types<float>{});
}

}  // namespace skiff::cuda
