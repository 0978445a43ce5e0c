#pragma once

#include <any>
#include <optional>

#include "operators/common/activation.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// Emits the tuned activation of X into Out for the plan's device. Returns false and emits nothing
// if the reference kernel must handle the case.
bool TryTunedActivation(const Activation& activation, Emitter& emit);

// Returns the float32 `Activation` of an operator with these attributes, or null if it is not an
// activation. A `scale` counts as one, provided that it has no ScaleTensor.
std::optional<Activation> AsActivation(const std::any& attrs);

// Returns `activation` followed by y * scale + shift, or null if that is not an `Activation`.
std::optional<Activation> ThenAffine(Activation activation, float scale, float shift);

}  // namespace skiff::ops
