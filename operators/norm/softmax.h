#pragma once

#include <algorithm>

#include "operators/common/arithmetic.h"
#include "operators/common/axes.h"
#include "skiff/emitter.h"

namespace skiff::ops {

struct Softmax {
  int64_t axis;

  // A scalar counts as one row of one element.
  int Axis(const Operand& x) const { return NormalizeAxis("axis", axis, std::max(x.rank(), 1)); }
  AroundAxis Lines(const Operand& x) const {
    return x.rank() == 0 ? AroundAxis{1, 1, 1} : Around(x, Axis(x));
  }
};

// Emits the tuned CPU softmax. `out` may alias `x`. Returns false and emits nothing unless `x` is
// float32.
bool TryFastSoftmax(Emitter& emit, AroundAxis lines, const Operand& x, const Operand& out);

}  // namespace skiff::ops
