// Expands the operators that Paddle's optimiser has fused into another operator's attributes.

#pragma once

#include <vector>

#include "framework/attr_or.h"
#include "skiff/recipe.h"

namespace skiff::ops {

// Returns the operator's attributes, except those that describe a fusion.
std::vector<AttrDesc> UnfusedAttrs(const OpDesc& op);

// Whether the fusions apply. Most are oneDNN's, and Paddle ignores them if use_mkldnn is false.
bool AppliesFusions(const OpDesc& op);

// Applies fuse_activation, with fuse_alpha and fuse_beta.
Term ApplyFusedActivation(const Term& x);

// Applies what is fused after a convolution: the addition of ResidualData, then an activation.
Term ApplyFusedTail(Term product);

}  // namespace skiff::ops
