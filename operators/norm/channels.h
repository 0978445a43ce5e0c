// The tuned float32 passes of a batch norm in training, over tensors whose last axis is the
// channels.

#pragma once

#include "operators/common/arithmetic.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// A tensor, less a value for each channel if there is a centre.
struct Centred {
  Operand data;
  Operand centre{};
};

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
