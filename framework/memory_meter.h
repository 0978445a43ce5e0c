#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "skiff/memory.h"
#include "skiff/tensor.h"

namespace skiff {

// The default memory limit of a run. Real models stay far below it, but it keeps a small file from
// allocating gigabytes. Together with the weights and the inputs, it fits in the `usable` memory.
int64_t DefaultMemoryLimit(int64_t weight_bytes = 0, int64_t input_bytes = 0,
                           int64_t usable = UsableMemory());

// The default limit for a program that creates or trains weights. Its needs do not follow from the
// size of its inputs, so it may use all the remaining memory.
int64_t DefaultTrainingMemoryLimit(int64_t weight_bytes, int64_t input_bytes, int64_t usable);

// While a meter exists, the host tensors that its thread allocates count against a limit. That
// covers a whole compilation or run, because worker threads allocate no tensors.
class MemoryMeter {
 public:
  // `lent` is the size of the caller's own memory, which tensors may occupy without being counted.
  // `reclaim` is called before a charge is refused, and may free counted memory that is not needed.
  explicit MemoryMeter(int64_t limit, int64_t lent = 0, std::function<void()> reclaim = {});
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter();

  // Counts `bytes` until the result is destroyed, which may happen on any thread. Throws
  // `ErrorKind::kMemory` if they would exceed the limit of this thread's meter.
  static std::shared_ptr<void> Charge(int64_t bytes);

  // Throws the same error if a tensor like `meta` could never fit, but counts nothing. An extent of
  // 0 counts as 1, because kernels also loop over the axes of an empty tensor and build tables for
  // them.
  static void RequireRoom(const TensorMeta& meta);

 private:
  int64_t limit_;
  int64_t lent_;
  std::function<void()> reclaim_;
  std::shared_ptr<std::atomic<int64_t>> used_;
  MemoryMeter* outer_;
};

}  // namespace skiff
