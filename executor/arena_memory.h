#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

// The host memory of an arena. It is mapped from the system and not taken from the heap, so that
// letting it go gives it back, whatever thread does so and whatever else the host has allocated.
class ArenaMemory {
 public:
  // At least `bytes`, aligned to a page. What it held is lost if it has to grow.
  std::byte* Reserve(int64_t bytes);
  void Release() { *this = {}; }

  // Counts what it holds against the thread's `MemoryMeter`, which is new in each run.
  void Recharge();

  int64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> memory_;
  std::shared_ptr<void> charge_;
  int64_t bytes_ = 0;
};

}  // namespace skiff
