// The launch conventions that the host code and the generic kernels share.

#pragma once

#include <algorithm>
#include <cstdint>

#include "operators/common/team.h"

namespace skiff::cuda {

inline constexpr int kMaxThreads = 256;  // per block
// Beyond this many blocks, each thread handles several work items.
inline constexpr int64_t kMaxBlocks = int64_t{1} << 20;

struct Grid {
  unsigned blocks;
  unsigned width, height;  // of a block
};

// Returns the launch dimensions for `count` work items and a `BodyCall::team_size`.
inline Grid GridFor(int64_t count, int team_size) {
  const int team = std::max(team_size, 1);
  // Small blocks spread a small launch over more multiprocessors.
  const int threads = count * team <= 128 * kMaxThreads ? 64 : kMaxThreads;
  const auto items = static_cast<unsigned>(team > ops::kWarpSize ? 1 : threads / team);
  const auto blocks = static_cast<unsigned>(std::min(ops::DivideUp(count, items), kMaxBlocks));
  return team_size > 0 ? Grid{blocks, static_cast<unsigned>(team), items} : Grid{blocks, items, 1};
}

// The kernel's second argument. It follows the body, and precedes the body's pointers.
struct Extent {
  int64_t count;
  uint64_t* status;  // a `RunStatus`, or null if the plan has no check
  uint64_t check;
};

}  // namespace skiff::cuda
