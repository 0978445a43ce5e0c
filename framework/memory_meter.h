#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "skiff/memory.h"
#include "skiff/tensor.h"

namespace skiff {

// The limit of a run where none is given. Real models stay far below it, and a small file cannot
// ask for gigabytes. Together with the weights and the inputs, it fits the `usable` memory.
int64_t DefaultMemoryLimit(int64_t weight_bytes = 0, int64_t input_bytes = 0,
                           int64_t usable = UsableMemory());

// The same for a program that creates or trains weights. Its needs do not follow from the size of
// its inputs, so it may have all that is left.
int64_t DefaultTrainingMemoryLimit(int64_t weight_bytes, int64_t input_bytes, int64_t usable);

// While it lives, the tensors that its thread allocates on the host count against a limit. That
// covers compiling or a run, whose workers allocate none.
class MemoryMeter {
 public:
  // `lent` is the size of the caller's own memory, which tensors may occupy without being counted.
  explicit MemoryMeter(int64_t limit, int64_t lent = 0);
  MemoryMeter(const MemoryMeter&) = delete;
  MemoryMeter& operator=(const MemoryMeter&) = delete;
  ~MemoryMeter();

  // Counts `bytes` until the result is let go, on any thread. Throws `ErrorKind::kMemory` if they
  // would pass the limit of this thread's meter.
  static std::shared_ptr<void> Charge(int64_t bytes);

  // Throws the same if such a tensor could never fit, and counts nothing. Kernels walk and tabulate
  // the axes of an empty tensor too, so an extent of 0 counts as 1.
  static void RequireRoom(const TensorMeta& meta);

 private:
  int64_t limit_;
  int64_t lent_;
  std::shared_ptr<std::atomic<int64_t>> used_;
  MemoryMeter* outer_;
};

}  // namespace skiff
