// The GPU kernels of grid_sampler and its gradient, for 2-D images.

#pragma once

#include "operators/grid/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

bool TryGpuSampler(const GridSampling& sampling, Emitter& emit);
bool TryGpuSamplerGrad(const GridSampling& sampling, Emitter& emit);

}  // namespace skiff::ops
