#include "operators/cuda/kernel.cuh"
#include "operators/norm/bodies.h"
#include "operators/norm/gpu_bodies.h"
#include "operators/norm/group_bodies.h"

namespace skiff::cuda {

void AddNormKernels(KernelTable& table) {
  using namespace ops;
  Add<BatchNormAffineBody, MapChannelPacksBody, GroupNormBody, BatchStatisticsBody,
      RunningStatisticsBody, BatchNormBody, ChannelMomentBody, BatchNormGradBody, ChannelMapBody,
      LayerNormBody, SoftmaxBody>(table, kFloats);
  Add<JoinChannelsBody>(table, Types<float>{});
}

}  // namespace skiff::cuda
