// How the layer functions append their operators.

#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "skiff/builder.h"

namespace skiff::layers {

using Attrs = std::vector<AttrDesc>;
// An input without a variable is left out, and a slot that is repeated takes a list.
using Inputs = std::vector<std::pair<const char*, std::optional<Variable>>>;

// Each returns the operator's first output.
Variable Append(Builder& builder, const char* type, const Inputs& inputs, Attrs attrs,
                std::vector<SlotDesc> outputs = {});
Variable Unary(const char* type, const Variable& x, Attrs attrs = {});
Variable Binary(const char* type, const Variable& x, const Variable& y, Attrs attrs = {});

// Returns the element type of `x`, or float32 if it is not known.
DType TypeOf(const Variable& x);

}  // namespace skiff::layers
