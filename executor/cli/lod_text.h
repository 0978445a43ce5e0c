// A LoD as text: "2,1/3,1,4" has the lengths of each level, outermost first.

#pragma once

#include <string>
#include <string_view>

#include "skiff/lod.h"

namespace skiff::cli {

// An empty text is a batch of no sequences.
LoD ParseLengths(std::string_view text);
std::string FormatLengths(const LoD& lod);

}  // namespace skiff::cli
