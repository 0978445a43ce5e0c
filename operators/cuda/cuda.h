// All that the rest of skiff sees of CUDA. A build without it has no_cuda.cc in place of this
// folder.

#pragma once

#include <memory>
#include <typeindex>
#include <unordered_map>

#include "skiff/place.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

class Device;

namespace cuda {

// The first call that touches the driver. Throws `ErrorKind::kUnsupported`, with the reason, if
// that GPU cannot be used.
std::unique_ptr<Device> Open(CUDAPlace place);

// The kernel of each `BodySignature`. It needs no driver, and is empty in a build without CUDA.
using KernelTable = std::unordered_map<std::type_index, const void*>;
const KernelTable& Kernels();

}  // namespace cuda
}  // namespace skiff
#pragma GCC visibility pop
