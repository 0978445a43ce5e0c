#include "executor/arena_memory.h"

#include <sys/mman.h>

#include <utility>

#include "framework/check.h"
#include "framework/memory_meter.h"

namespace skiff {

std::byte* ArenaMemory::Reserve(int64_t bytes) {
  if (bytes > bytes_) {
    Release();  // first, so that the two never exist together
    std::shared_ptr<void> charge = MemoryMeter::Charge(bytes);
    const auto size = static_cast<size_t>(bytes);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) Fail(ErrorKind::kMemory, "out of memory for {} bytes", bytes);
    memory_.reset(start, [size](void* mapped) { munmap(mapped, size); });
    // Layers stream through megabytes of arena. Pages of 2 MB spare them most TLB misses, and the
    // first run most page faults. It is only advice, which the kernel may ignore.
    madvise(start, size, MADV_HUGEPAGE);
    charge_ = std::move(charge);
    bytes_ = bytes;
  }
  return static_cast<std::byte*>(memory_.get());
}

void ArenaMemory::Recharge() { charge_ = MemoryMeter::Charge(bytes_); }

}  // namespace skiff
