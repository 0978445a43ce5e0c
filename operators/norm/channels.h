// The tuned kernels of a batch norm. On the CPU they take float32 tensors whose last axis is the
// channels. On a GPU they take any tensor whose size passes `IsNarrow`.

#pragma once

#include "operators/common/arithmetic.h"
#include "operators/common/reduce.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// out = scale × Σ x × y, for each channel.
void EmitChannelProducts(Emitter& emit, AroundAxis channels, const Centred& x, const Centred& y,
                         double scale, const Operand& out);

// (x - centre) × gain + shift + y × y_gain. All but x and y have a value per channel, and y may be
// absent.
struct ChannelMap {
  Operand x, centre, gain, shift;
  Operand y{}, y_gain{};
};

void EmitChannelMap(Emitter& emit, AroundAxis channels, const ChannelMap& map, const Operand& out);

}  // namespace skiff::ops
