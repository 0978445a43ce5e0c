// What the host and the generic kernel agree on.

#pragma once

#include <cstdint>

namespace skiff::cuda {

inline constexpr int kMostThreads = 256;  // per block
// Beyond this many, each thread takes several items.
inline constexpr int64_t kMostBlocks = int64_t{1} << 20;

// The kernel's argument after the body. The rest are the body's pointers.
struct Extent {
  int64_t count;
  uint64_t* status;  // a `RunStatus`
  uint64_t check;
};

}  // namespace skiff::cuda
