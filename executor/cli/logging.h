#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

namespace skiff::cli {

// Routes the library's log to glog. The flags must have been parsed.
void StartLogging();

// Warnings wait for `LogWarnings`, so that a long list of them cannot bury an error. Repeats are
// dropped. Any thread may call these.
void Warn(std::string_view message);
void LogWarnings(size_t most = std::numeric_limits<size_t>::max());

}  // namespace skiff::cli
