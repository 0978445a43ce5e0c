// One type in which elements of every type are compared, so that each algorithm is compiled once.

#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "skiff/op_context.h"

namespace skiff::ops {

using Key = long double;
static_assert(std::numeric_limits<Key>::digits >= 64, "a key must hold any int64 exactly");

// The elements of an input of a `ComputeContext`.
std::vector<Key> KeysOf(const Operand& input);

// The reverse. An integer type rounds towards zero.
LoDTensor FromKeys(DType dtype, const Dims& dims, const std::vector<Key>& keys);

// A total order, in which NaN is above every number.
inline bool IsBelow(Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

}  // namespace skiff::ops
