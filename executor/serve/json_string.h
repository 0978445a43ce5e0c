#pragma once

#include <string>
#include <string_view>

namespace skiff::serve {

// Returns `text` as a JSON string, with its quotes. Invalid UTF-8 becomes U+FFFD.
std::string Quoted(std::string_view text);

}  // namespace skiff::serve
