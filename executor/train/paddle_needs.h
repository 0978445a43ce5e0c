// Paddle's requirements for loading a program, where they are stricter than skiff's.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "skiff/program.h"

namespace skiff {

// Whether this is a built-in operator that Paddle 2.6 does not have.
bool PaddleLacks(std::string_view type);

// The output slots that skiff lets a program leave out, and Paddle does not.
std::vector<std::string> OutputsThatPaddleNeeds(std::string_view type);

// Before Paddle 3, and in a program with no version, an end of -1 in a backward range means "before
// the first item". In Paddle 3 it means the last item. This rewrites such a range into a form that
// means the same in both, and returns the axes along which the operator's Input must be flipped.
std::vector<int32_t> PortBackwardRanges(OpDesc& op);

}  // namespace skiff
