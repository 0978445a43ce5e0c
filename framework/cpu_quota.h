#pragma once

#include <filesystem>
#include <optional>

#pragma GCC visibility push(default)  // for its test
namespace skiff {

// How many CPUs the process's control groups let it keep busy, rounded up. Null if none sets a
// quota. `root` holds proc/ and sys/.
std::optional<int> CpuQuota(const std::filesystem::path& root = "/");

}  // namespace skiff
#pragma GCC visibility pop
