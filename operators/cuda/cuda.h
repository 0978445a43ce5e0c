// The interface between CUDA and the rest of skiff. A build without CUDA compiles no_cuda.cc
// instead of this folder.

#pragma once

#include <memory>
#include <typeindex>
#include <unordered_map>

#include "skiff/place.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

class Device;

namespace cuda {

int CountGpus();

// Throws `ErrorKind::kUnsupported`, with the reason, if
// that GPU cannot be used.
std::unique_ptr<Device> Open(CUDAPlace place);

// Maps each `BodySignature` to its kernel. The table needs no driver, and is empty in a build
// without CUDA.
using KernelTable = std::unordered_map<std::type_index, const void*>;
const KernelTable& Kernels();

}  // namespace cuda
}  // namespace skiff
#pragma GCC visibility pop
