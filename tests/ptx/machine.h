// Runs a kernel on the CPU, one thread at a time.

#pragma once

#include <span>

#include "operators/cuda/launch.h"
#include "tests/ptx/kernel.h"

namespace skiff::ptx {

// Global memory that a kernel may touch.
struct Region {
  uint64_t address;  // as the kernel knows it
  std::span<std::byte> bytes;
};

struct Cost {
  int64_t longest_thread = 0;  // in instructions
  int64_t bytes_moved = 0;     // to and from global memory
};

// There is an argument for each of the kernel's parameters. Throws a `Fault` for an access that is
// out of bounds or misaligned, for a race, and for threads that wait for others in vain.
Cost Run(const Kernel& kernel, cuda::Grid grid,
         std::span<const std::span<const std::byte>> arguments, std::span<const Region> memory);

}  // namespace skiff::ptx
