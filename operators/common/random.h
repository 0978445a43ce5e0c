#pragma once

#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// Returns a number in [0, 1) from SplitMix64 of a key and an index. Elements can be generated in
// any order.
SKIFF_HOST_DEVICE inline double UnitRandom(int64_t key, int64_t i) {
  uint64_t z = static_cast<uint64_t>(key) + static_cast<uint64_t>(i + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

}  // namespace skiff::ops
