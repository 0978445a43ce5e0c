#pragma once

#include <cstdint>
#include <string_view>

namespace skiff::cli {

// For the inputs and weights that a command makes itself, out of a file of `file_bytes` if any.
// Throws if `bytes` pass --memory_limit_mb, or without that, a default that grows with the file.
// The default never exceeds the usable memory, and training may have all of that.
void RequireRoomFor(std::string_view what, int64_t bytes, int64_t file_bytes = 0);

}  // namespace skiff::cli
