#pragma once

#include <any>

#include "operators/rearrange/resample.h"

namespace skiff::ops {

// Whether these are the attributes of a nearest interpolation.
bool IsNearest(const std::any& attrs);

// The pixels that such an operator takes from its input.
Resampling<Picks> NearestPicks(const std::any& attrs, const OpContext& ctx);

}  // namespace skiff::ops
