#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace skiff {

// The bytes that no default memory limit exceeds. That is nine tenths of the least of the machine's
// physical memory, the limits of the process's control groups, and its RLIMIT_AS and RLIMIT_DATA.
int64_t UsableMemory();

}  // namespace skiff
#pragma GCC visibility pop
