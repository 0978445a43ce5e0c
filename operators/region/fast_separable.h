#pragma once

#include "operators/region/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The tuned float32 kernel of prroi_pool (`PreciseTaps`) and roi_align (`AlignTaps`).
template <typename Taps>
void EmitFastSeparable(Emitter& emit, const Regions& regions, Typed<int64_t> images);

}  // namespace skiff::ops
