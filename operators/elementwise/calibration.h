// The statistics from which the quantisers take their scales, as parts of recipes.

#pragma once

#include "skiff/recipe.h"

namespace skiff::ops {

// A vector with the largest magnitude of each slice of `x` along `axis`, which is 0 or 1. For a
// negative axis, it has one element for the whole of `x`.
Term AbsMax(const Term& x, int64_t axis = -1);

// Takes `value` into the average that the inputs InAccum and InState hold, gives OutAccum and
// OutState, and returns the new average.
Term UpdateMovingAverage(const Term& value, float rate);

}  // namespace skiff::ops
