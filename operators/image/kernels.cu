#include "operators/cuda/kernel.cuh"
#include "operators/image/bodies.h"
#include "operators/image/byte_bodies.h"
#include "operators/image/gpu_bodies.h"

namespace skiff::cuda {

void AddImageKernels(KernelTable& table) {
  using namespace ops;
  Add<PoolBody, PoolArgmaxBody, PoolGradBody, PickBody>(table, kFloatsAndHalf);
  Add<PoolPacksBody>(table, kFloatAndHalf);
  Add<PoolMaskBody>(table, Types<int32_t>{});
  Add<ResizeBytesBody>(table, Types<uint8_t>{});
  Add<PreluBody, WindowMaximumBody>(table, kFloats);
}

}  // namespace skiff::cuda
