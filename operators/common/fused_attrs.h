// Writing out the operators that Paddle's optimiser has fused into another one's attributes.

#pragma once

#include <string_view>
#include <vector>

#include "framework/check.h"
#include "skiff/recipe.h"

namespace skiff::ops {

// The value of an attribute that `OpDefiner::Neutral` declared.
template <typename T>
T FusedAttr(const OpDesc& op, std::string_view name, const T& neutral = {}) {
  const Attribute* value = op.FindAttr(name);
  try {
    return value != nullptr ? AttributeAs<T>(*value) : neutral;
  } catch (const Error& error) {
    Fail(error.kind(), "attribute {} {}", name, error.what());
  }
}

// The operator's attributes, without those that fuse others into it.
std::vector<AttrDesc> UnfusedAttrs(const OpDesc& op);

// Most fusions are oneDNN's, and Paddle passes over them if use_mkldnn is false.
bool AppliesFusions(const OpDesc& op);

// What follows a convolution: the addition of ResidualData, and then an activation.
Term ApplyFusedTail(Term product);

}  // namespace skiff::ops
