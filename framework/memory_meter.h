#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace skiff {

// While it lives, the tensors that its thread allocates on the host count against a limit. That
// covers a run, whose workers allocate none.
class MemoryMeter {
 public:
  // Zero is no limit.
  explicit MemoryMeter(int64_t limit);
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter();

  // Counts `bytes` until the result is let go, on any thread. Throws `ErrorKind::kMemory` if they
  // would pass the limit of this thread's meter.
  static std::shared_ptr<void> Charge(int64_t bytes);

 private:
  int64_t limit_;
  std::shared_ptr<std::atomic<int64_t>> used_;
  MemoryMeter* outer_;
};

}  // namespace skiff
