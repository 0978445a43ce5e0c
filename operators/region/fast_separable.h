// The tuned float32 kernels of prroi_pool (`PreciseTaps`), roi_align (`AlignTaps`) and their
// gradients.

#pragma once

#include "operators/region/boxes.h"

namespace skiff::ops {

template <typename Taps>
bool TryFastSeparable(const RegionPool& attrs, Emitter& emit);

bool TryFastPreciseGrad(const RegionPool& attrs, Emitter& emit);
bool TryFastRoiAlignGrad(const RegionPool& attrs, Emitter& emit);

}  // namespace skiff::ops
