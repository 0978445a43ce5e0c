#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

namespace skiff::cli {

// Routes the library's log to glog. The flags must have been parsed.
void StartLogging();

// Warnings are held back until `LogWarnings`, so that a long list of them cannot hide an error.
// Duplicates are dropped. Both functions are thread-safe.
void Warn(std::string_view message);
void LogWarnings(size_t max_count = std::numeric_limits<size_t>::max());

}  // namespace skiff::cli
