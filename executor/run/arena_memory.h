#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace skiff {

// The host memory of an arena. It comes from mmap rather than the heap, so releasing it always
// returns it to the system, whichever thread releases it and whatever else the application has
// allocated.
class ArenaMemory {
 public:
  ArenaMemory() = default;
  ArenaMemory(const ArenaMemory&) = delete;
  ArenaMemory& operator=(const ArenaMemory&) = delete;
  ~ArenaMemory() { UnmapAfter(0); }

  // Counts the memory that earlier runs left against this run's `MemoryMeter`, whose limit is
  // `limit`. If it exceeds that limit, it is released.
  void BeginRun(int64_t limit);

  // Returns at least `bytes`, aligned to a page. The contents are lost if the arena has to grow.
  std::byte* Reserve(int64_t bytes);

  // Releases the memory beyond the current run's latest `Reserve`. The rest does not move, so this
  // is safe while a stage is running.
  void Trim();

 private:
  void UnmapAfter(int64_t bytes);

  std::byte* start_ = nullptr;
  int64_t bytes_ = 0;
  int64_t reserved_bytes_ = 0;
  std::shared_ptr<void> charge_;
};

}  // namespace skiff
