#pragma once

#include <bit>
#include <cstdint>

namespace skiff::ops::cpu {

// Prefetches a cache line into the L2 cache. The address need not be valid, so it is not a pointer.
//
// GCC takes a function that only prefetches to have no effect, and drops any call that it has not
// inlined yet. So both of these are always inlined.
[[gnu::always_inline]] inline void PrefetchLine(uintptr_t address) {
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
}

// Prefetches `count` floats starting at data[first], for access patterns that the hardware cannot
// predict.
[[gnu::always_inline]] inline void Prefetch(const float* data, int64_t first, int64_t count) {
  constexpr int64_t kLineFloats = 16;
  for (int64_t i = first; i < first + count; i += kLineFloats)
    PrefetchLine(std::bit_cast<uintptr_t>(data) + static_cast<uintptr_t>(i) * sizeof(float));
}

}  // namespace skiff::ops::cpu
