// cuBLASLt and cuDNN. They are large, so each is loaded by the first call that needs it.

#pragma once

#include <memory>

#include "framework/libraries.h"
#include "operators/cuda/shared_library.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff::cuda {

// These implement `Device::Prepare` for the calling thread's device.
std::shared_ptr<const LibraryCall> PrepareCall(const Gemm& gemm);
std::shared_ptr<const LibraryCall> PrepareCall(const LibraryConv& conv);
std::shared_ptr<const LibraryCall> PrepareCall(const LibraryGrid& grid);

// These return the library after looking up every function that skiff calls, or null if the build
// had no headers for it.
const SharedLibrary* CublasLibrary();
const SharedLibrary* CudnnLibrary();

}  // namespace skiff::cuda
#pragma GCC visibility pop
