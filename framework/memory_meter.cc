#include "framework/memory_meter.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

thread_local MemoryMeter* current_meter = nullptr;

[[noreturn]] void FailOverLimit(const std::string& need, int64_t limit) {
  Fail(ErrorKind::kMemory, "{}, but the memory limit is {}; raise it with Options::memory_limit",
       need, limit);
}

}  // namespace

int64_t DefaultMemoryLimit(int64_t weight_bytes, int64_t input_bytes, int64_t usable) {
  return std::min((int64_t{512} << 20) + 32 * weight_bytes + 1024 * input_bytes,
                  DefaultTrainingMemoryLimit(weight_bytes, input_bytes, usable));
}

int64_t DefaultTrainingMemoryLimit(int64_t weight_bytes, int64_t input_bytes, int64_t usable) {
  // Inputs that are mapped from a file may be larger than the memory, and still leave some free.
  return std::max(usable - weight_bytes - input_bytes, usable / 16);
}

MemoryMeter::MemoryMeter(int64_t limit, int64_t lent, std::function<void()> reclaim)
    : limit_(limit),
      lent_(lent),
      reclaim_(std::move(reclaim)),
      used_(std::make_shared<std::atomic<int64_t>>(0)),
      outer_(std::exchange(current_meter, this)) {}

MemoryMeter::~MemoryMeter() { current_meter = outer_; }

std::shared_ptr<void> MemoryMeter::Charge(int64_t bytes) {
  const MemoryMeter* meter = current_meter;
  if (meter == nullptr) return nullptr;
  if (meter->reclaim_ && bytes > meter->limit_ - *meter->used_) meter->reclaim_();
  if (const int64_t used = *meter->used_; bytes > meter->limit_ - used)
    FailOverLimit(Format("{} bytes are held and {} more are needed", used, bytes), meter->limit_);
  *meter->used_ += bytes;
  return {nullptr, [used = meter->used_, bytes](void* /*nothing*/) { *used -= bytes; }};
}

void MemoryMeter::RequireRoom(const TensorMeta& meta) {
  if (current_meter == nullptr) return;
  Dim bytes = SizeOf(meta.dtype);
  for (const Dim extent : meta.shape)
    bytes = extent.known() && !extent.Is(0) ? bytes * extent : bytes;
  if (bytes.value() > std::max(current_meter->limit_, current_meter->lent_))
    FailOverLimit(Format("{} counts as {} bytes", meta, bytes), current_meter->limit_);
}

}  // namespace skiff
