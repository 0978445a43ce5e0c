#include "framework/memory_meter.h"

#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

thread_local MemoryMeter* current_meter = nullptr;

}  // namespace

MemoryMeter::MemoryMeter(int64_t limit)
    : limit_(limit),
      used_(limit > 0 ? std::make_shared<std::atomic<int64_t>>(0) : nullptr),
      outer_(std::exchange(current_meter, limit > 0 ? this : nullptr)) {}

MemoryMeter::~MemoryMeter() { current_meter = outer_; }

std::shared_ptr<void> MemoryMeter::Charge(int64_t bytes) {
  const MemoryMeter* meter = current_meter;
  if (meter == nullptr) return nullptr;
  if (const int64_t used = *meter->used_; bytes > meter->limit_ - used) {
    Fail(ErrorKind::kMemory, "the run holds {} bytes and needs {} more, but its memory limit is {}",
         used, bytes, meter->limit_);
  }
  *meter->used_ += bytes;
  return {nullptr, [used = meter->used_, bytes](void* /*nothing*/) { *used -= bytes; }};
}

}  // namespace skiff
