// cuBLAS and cuDNN. They are large, so each is loaded by the first call here that names it.

#pragma once

#include <memory>

#include "framework/libraries.h"
#include "operators/cuda/shared_library.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff::cuda {

// As `Device::Prepare`, for the calling thread's device.
std::shared_ptr<const LibraryCall> PrepareCublas(const Gemm& gemm);
std::shared_ptr<const LibraryCall> PrepareCudnn(const LibraryConv& conv);

// With every function looked up that skiff calls. Null if the build had no headers for it.
const SharedLibrary* CublasLibrary();
const SharedLibrary* CudnnLibrary();

}  // namespace skiff::cuda
#pragma GCC visibility pop
