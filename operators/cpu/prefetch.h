#pragma once

#include <bit>
#include <cstdint>

namespace skiff::ops::cpu {

// Asks for a cache line ahead of its use, as far as the L2 cache. Any address will do, which is why
// it is not a pointer.
inline void PrefetchLine(uintptr_t address) {
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
}

// The same for `count` floats from data[first] on, for reads in an order that the hardware cannot
// foresee.
inline void Prefetch(const float* data, int64_t first, int64_t count) {
  constexpr int64_t kLineFloats = 16;
  for (int64_t i = first; i < first + count; i += kLineFloats)
    PrefetchLine(std::bit_cast<uintptr_t>(data) + static_cast<uintptr_t>(i) * sizeof(float));
}

}  // namespace skiff::ops::cpu
