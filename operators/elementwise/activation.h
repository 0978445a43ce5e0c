#pragma once

#include <any>
#include <optional>

#include "operators/common/activation.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Emits the activation of X into Out, tuned for the CPU or the GPU, whichever the plan is for.
// Returns false, having emitted nothing, for what it leaves to the reference.
bool TryTunedActivation(const Activation& activation, Emitter& emit);

// What an operator with these attributes does to float32, if it is an activation. A `scale` is one,
// provided that it has no ScaleTensor.
std::optional<Activation> AsActivation(const std::any& attrs);

// `activation` followed by y * scale + shift, if that is again an `Activation`.
std::optional<Activation> ThenAffine(Activation activation, float scale, float shift);

}  // namespace skiff::ops
