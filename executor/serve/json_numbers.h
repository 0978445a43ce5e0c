#pragma once

#include <string>
#include <string_view>

namespace skiff::serve {

// Clients write numbers that simdjson refuses: NaN, Infinity and -Infinity, as Python does, numbers
// beyond a double's range, and integers beyond 64 bits. This returns `json` with the last kind as
// floats, and the others as the strings "NaN", "Infinity" and "-Infinity".
std::string RespellNumbers(std::string_view json);

}  // namespace skiff::serve
