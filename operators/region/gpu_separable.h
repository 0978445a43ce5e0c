// The GPU kernels of prroi_pool (`PreciseTaps`), roi_align (`AlignTaps`) and their gradients.

#pragma once

#include "operators/region/boxes.h"

namespace skiff::ops {

template <typename Taps>
bool TryGpuSeparable(const RegionPool& attrs, Emitter& emit);

bool TryGpuPreciseGrad(const RegionPool& attrs, Emitter& emit);
bool TryGpuRoiAlignGrad(const RegionPool& attrs, Emitter& emit);

}  // namespace skiff::ops
