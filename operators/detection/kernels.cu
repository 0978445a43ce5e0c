#include "operators/cuda/kernel.cuh"
#include "operators/detection/bodies.h"

namespace skiff::cuda {

void AddDetectionKernels(KernelTable& table) {
  using namespace ops;
  Add<AnchorBody, BoxClipBody, BoxCoderBody, FocalLossBody, IouBody, PolygonOffsetsBody,
      VariancesBody, YoloBoxBody>(table, kFloats);
}

}  // namespace skiff::cuda
