// The CUDA runtime's statuses and handles, as exceptions and owners.

#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "framework/check.h"

namespace skiff::cuda {

// `what` is the call that gave `status`.
inline void Check(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise the host's next call would report it too.
  Fail(status == cudaErrorMemoryAllocation ? ErrorKind::kMemory : ErrorKind::kDevice, "{}: {}",
       what, cudaGetErrorString(status));
}

// A failure to destroy has nobody to go to, and shows at the next call if the device is lost.
template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

}  // namespace skiff::cuda
