#pragma once

#include <cstdint>
#include <span>
#include <vector>

#pragma GCC visibility push(default)  // for its test
namespace skiff {

struct Lifetime {
  int64_t bytes;
  size_t first, last;  // the first and the last operator that use the buffer
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // each a multiple of 64
  int64_t bytes = 0;
};

// Assigns offsets so that no two buffers overlap in both time and memory. `buffers` must be sorted
// by `first`. Each buffer takes the smallest gap that holds it (best fit), which tends to be memory
// that is still in the cache.
ArenaLayout LayOutArena(std::span<const Lifetime> buffers);

}  // namespace skiff
#pragma GCC visibility pop
