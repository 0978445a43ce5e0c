#pragma once

#include <any>
#include <optional>

#include "operators/common/activation.h"

namespace skiff::ops {

// What an operator with these attributes does to float32, if it is an activation. A `scale` is one,
// provided that it has no ScaleTensor.
std::optional<Activation> AsActivation(const std::any& attrs);

// `activation` followed by y * scale + shift, if that is again an `Activation`.
std::optional<Activation> ThenAffine(Activation activation, float scale, float shift);

}  // namespace skiff::ops
