// Tensors in a GPU's memory. A run on that GPU reads them where they are.

#pragma once

#include "skiff/place.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

// How many GPUs this process can see. It is 0 with no driver, or in a build without CUDA.
int CountGpus();

// Whether the GPU at `place` still takes work. After some faults, it takes none until the process
// ends. The CPU always does.
bool IsUsable(const Place& place);

// An independent copy, which is complete when this returns.
LoDTensor CopyTo(const Place& place, const LoDTensor& tensor);

// As `LoDTensor::Borrow`, for memory at `place`. Whatever writes it must have finished before a
// run.
LoDTensor BorrowAt(const Place& place, DType dtype, Dims dims, void* data,
                   const std::shared_ptr<void>& owner = nullptr);

}  // namespace skiff
#pragma GCC visibility pop
