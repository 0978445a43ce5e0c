// What Paddle needs of a program, beyond what skiff does, in order to load it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// Whether this is a built-in operator that Paddle 2.6 does not have.
bool PaddleLacks(std::string_view type);

// The output slots that skiff lets a program leave out, and Paddle does not.
std::vector<std::string> OutputsThatPaddleNeeds(std::string_view type);

}  // namespace skiff
