#include "executor/run/arena_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "framework/check.h"
#include "framework/memory_meter.h"

namespace skiff {

void ArenaMemory::BeginRun(int64_t limit) {
  reserved_bytes_ = 0;
  if (bytes_ > limit) UnmapAfter(0);
  charge_ = MemoryMeter::Charge(bytes_);
}

std::byte* ArenaMemory::Reserve(int64_t bytes) {
  if (bytes > bytes_) {
    UnmapAfter(0);  // The old and the new memory must never exist together.
    std::shared_ptr<void> charge = MemoryMeter::Charge(bytes);
    const auto size = static_cast<size_t>(bytes);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) Fail(ErrorKind::kMemory, "out of memory for {} bytes", bytes);
    // Layers stream through megabytes of arena. Pages of 2 MB avoid most TLB misses, and most page
    // faults of the first run. This is only advice, which the kernel may ignore.
    madvise(start, size, MADV_HUGEPAGE);
    start_ = static_cast<std::byte*>(start);
    bytes_ = bytes;
    charge_ = std::move(charge);
  }
  reserved_bytes_ = bytes;
  return start_;
}

void ArenaMemory::Trim() {
  if (bytes_ <= reserved_bytes_) return;
  UnmapAfter(reserved_bytes_);
  charge_ = MemoryMeter::Charge(bytes_);
}

void ArenaMemory::UnmapAfter(int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t kept = (bytes + page - 1) / page * page;
  if (kept < bytes_) munmap(start_ + kept, static_cast<size_t>(bytes_ - kept));
  if (bytes == 0) start_ = nullptr;
  bytes_ = bytes;
  charge_.reset();
}

}  // namespace skiff
