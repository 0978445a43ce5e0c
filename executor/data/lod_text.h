// The text form of a LoD. "2,1/3,1,4" lists the sequence lengths of each level, outermost first.

#pragma once

#include <string>
#include <string_view>

#include "skiff/lod.h"

#pragma GCC visibility push(default)  // for the command
namespace skiff {

// An empty text stands for a batch with no sequences.
LoD ParseLengths(std::string_view text);
std::string FormatLengths(const LoD& lod);

}  // namespace skiff
#pragma GCC visibility pop
