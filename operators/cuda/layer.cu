#include "operators/conv/bodies.h"
#include "operators/conv/deformable_body.h"
#include "operators/cuda/kernel.cuh"
#include "operators/image/bodies.h"
#include "operators/matmul/bodies.h"
#include "operators/norm/bodies.h"
#include "operators/norm/group_bodies.h"
#include "operators/rearrange/resample_bodies.h"

namespace skiff::cuda {

void AddLayerKernels(KernelTable& table) {
  using namespace ops;
  Add<ConvBody, ConvTransposeBody, FilterGradBody, ReframeBody, MatMulBody, TailBody>(table,
                                                                                      kFloats);
  Add<PoolBody, PoolArgmaxBody, PoolGradBody, PickBody, PreluBody>(table, kFloats);
  Add<PoolMaskBody>(table, Types<int32_t>{});
  Add<DeformedWindowsBody, GroupNormBody>(table, kFloats);
  Add<JoinChannelsBody>(table, Types<float>{});
  Add<PickSlicesBody>(table, kAllTypes);
  Add<BlendSlicesBody>(table, kFloatsAndHalf);
  Add<BatchStatisticsBody, RunningStatisticsBody, BatchNormBody, ChannelMomentBody,
      BatchNormGradBody, ChannelMapBody, LayerNormBody, SoftmaxBody>(table, kFloats);
}

}  // namespace skiff::cuda
