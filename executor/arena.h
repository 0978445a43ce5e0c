#pragma once

#include <cstdint>
#include <span>
#include <vector>

#pragma GCC visibility push(default)  // for its test
namespace skiff {

struct Lifetime {
  int64_t bytes;
  size_t first, last;  // the operators that use it, both included
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // each a multiple of 64
  int64_t bytes = 0;
};

// Places buffers, given in the order of their `first`, so that no two overlap in both time and
// memory. Each takes the smallest gap that holds it, which tends to be memory still in cache.
ArenaLayout LayOutArena(std::span<const Lifetime> buffers);

}  // namespace skiff
#pragma GCC visibility pop
