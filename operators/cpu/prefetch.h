#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace skiff::ops::cpu {

inline constexpr int64_t kLineFloats = 16;
// Tensors that are together no larger than this tend to stay in the L2 cache.
inline constexpr int64_t kNearFloats = 128 << 10;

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
  for (int64_t i = first; i < first + count; i += kLineFloats)
    PrefetchLine(std::bit_cast<uintptr_t>(data) + static_cast<uintptr_t>(i) * sizeof(float));
}

// The hardware fetches little ahead of a kernel that alternates between reading, multiplying and
// writing, so those would take turns. This fetches what comes next, spread evenly over the work.
class Prefetcher {
 public:
  // Adds `count` floats from data[first] on, unless `data` is null. They need not be valid.
  void Add(const float* data, int64_t first, int64_t count) {
    if (data == nullptr || count_ == stretches_.size()) return;
    const int64_t lines = (count + kLineFloats - 1) / kLineFloats;
    stretches_[count_++] = {
        std::bit_cast<uintptr_t>(data) + static_cast<uintptr_t>(first) * sizeof(float), lines};
    lines_ += lines;
  }

  // Call it after the last `Add`. The unit is that of `Advance`.
  void SpreadOver(int64_t work) { rate_ = static_cast<float>(lines_) / static_cast<float>(work); }

  [[gnu::always_inline]] void Advance(int64_t work) {
    auto due = static_cast<int64_t>(static_cast<float>(work) * rate_) + 1;
    while (due > 0 && next_ < count_) {
      Stretch& stretch = stretches_[next_];
      const int64_t lines = std::min(due, stretch.lines);
      uintptr_t address = stretch.address;
      stretch.address += static_cast<uintptr_t>(lines) * kLineFloats * sizeof(float);
      for (; address != stretch.address; address += kLineFloats * sizeof(float))
        PrefetchLine(address);
      due -= lines;
      stretch.lines -= lines;
      if (stretch.lines == 0) ++next_;
    }
  }

 private:
  struct Stretch {
    uintptr_t address;
    int64_t lines;
  };

  std::array<Stretch, 48> stretches_;  // unset beyond count_
  size_t count_ = 0, next_ = 0;
  int64_t lines_ = 0;
  float rate_ = 0;
};

}  // namespace skiff::ops::cpu
