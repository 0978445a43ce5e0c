// The tuned kernels of grid_sampler and its gradient: float32 images, bilinear, with no reflection.

#pragma once

#include "operators/grid/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

bool TryFastSampler(const GridSampler& attrs, Emitter& emit);
bool TryFastSamplerGrad(const GridSampler& attrs, Emitter& emit);

}  // namespace skiff::ops
