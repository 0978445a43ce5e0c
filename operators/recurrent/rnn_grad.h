#pragma once

#include "operators/recurrent/rnn_layers.h"

namespace skiff::ops {

// The kernels of rnn_grad. The tuned one serves both places.
void EmitRnnGrad(const Rnn& attrs, Emitter& emit);
void EmitTunedRnnGrad(const Rnn& attrs, Emitter& emit);

}  // namespace skiff::ops
