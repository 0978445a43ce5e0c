// The limits that Linux's control groups, of version 1 or 2, set on this process. Each is null if
// no group sets one. `root` holds proc/ and sys/.

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#pragma GCC visibility push(default)  // for their tests
namespace skiff {

// How many CPUs the process may keep busy, rounded up.
std::optional<int> CpuQuota(const std::filesystem::path& root = "/");

// How many bytes of memory the process may use.
std::optional<int64_t> MemoryQuota(const std::filesystem::path& root = "/");

}  // namespace skiff
#pragma GCC visibility pop
