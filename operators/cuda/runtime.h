// Turns the CUDA runtime's statuses into exceptions, and wraps its handles in owning pointers.

#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "framework/check.h"

namespace skiff::cuda {

// Throws if `status` is an error. `what` names the call that returned it.
inline void Check(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise the host's next call would report it too.
  Fail(status == cudaErrorMemoryAllocation ? ErrorKind::kMemory : ErrorKind::kDevice, "{}: {}",
       what, cudaGetErrorString(status));
}

// A deleter cannot report a failure. If the device is lost, the next call reports that.
template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

}  // namespace skiff::cuda
