// Exchanges tensors with NumPy, PyTorch and others, without a copy. Include DLPack's own header for
// the structs. A LoD does not travel. skiff waits for no CUDA stream, so finish writing first.

#pragma once

#include "skiff/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#pragma GCC visibility push(default)
namespace skiff {

// Takes `managed` over, and calls its deleter when the last copy of the result goes. It must be
// dense and row-major, on the host or a CUDA device. If this throws, it is still the caller's.
LoDTensor FromDLPack(DLManagedTensor* managed);

// Shares the elements until the result's deleter is called.
DLManagedTensor* ToDLPack(const LoDTensor& tensor);

// The same two with the structure of DLPack 1, which says whether the elements may be written. Any
// `LoDTensor` may be, so a read-only tensor is copied, and a result is marked as writable.
LoDTensor FromDLPackVersioned(DLManagedTensorVersioned* managed);
DLManagedTensorVersioned* ToDLPackVersioned(const LoDTensor& tensor);

}  // namespace skiff
#pragma GCC visibility pop
