// What Paddle needs of a program, beyond what skiff does, in order to load it.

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

// For a program of an earlier release, or of none. There, an end of -1 in a range that goes
// backwards lies before the first item, and in Paddle 3 it is the last. This rewrites such a range
// into a form that means the same in both. It returns the axes along which the operator's Input
// must then be flipped.
std::vector<int32_t> PortBackwardRanges(OpDesc& op);

}  // namespace skiff
