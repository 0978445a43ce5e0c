#include "operators/conv/bodies.h"
#include "operators/cuda/kernel.cuh"
#include "operators/image/bodies.h"
#include "operators/image/nearest_grad_body.h"
#include "operators/matmul/bodies.h"
#include "operators/norm/bodies.h"

namespace skiff::cuda {

void AddLayerKernels(KernelTable& table) {
  using namespace ops;
  Add<ConvBody, ConvTransposeBody, FilterGradBody, ReframeBody, MatMulBody, TailBody>(table,
                                                                                      kFloats);
  Add<PoolBody, PoolArgmaxBody, PoolGradBody, PickBody>(table, kFloats);
  Add<NearestBody>(table, kAllTypes);
  Add<NearestGradBody>(table, kFloatsAndHalf);
  Add<BatchStatisticsBody, RunningStatisticsBody, BatchNormBody, ChannelMomentBody,
      BatchNormGradBody, ChannelMapBody, LayerNormBody, SoftmaxBody>(table, kFloats);
}

}  // namespace skiff::cuda
