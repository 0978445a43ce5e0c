#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "operators/cuda/runtime.h"

namespace skiff::cuda {

// A pool of a library's handles, each lent to one borrower at a time. Handles are never destroyed,
// because creating one is slow, and destroying one may synchronise the whole device, which would
// break another thread's graph capture. The pool must outlive its borrowers.
template <typename Handle>
class HandlePool {
 public:
  // `unbind` detaches a handle from its stream, and must not throw.
  HandlePool(Handle (*create)(), void (*unbind)(Handle)) : create_(create), unbind_(unbind) {}

  // Returns a handle for the calling thread's device.
  std::shared_ptr<void> Borrow() {
    int device = 0;
    Check(cudaGetDevice(&device), "cudaGetDevice");
    const Handle idle = TakeIdle(device);
    return {idle != nullptr ? idle : create_(), [this, device](Handle handle) {
              unbind_(handle);
              const std::scoped_lock lock(mutex_);
              idle_[device].push_back(handle);
            }};
  }

 private:
  Handle TakeIdle(int device) {
    const std::scoped_lock lock(mutex_);
    std::vector<Handle>& idle = idle_[device];
    if (idle.empty()) return nullptr;
    const Handle handle = idle.back();
    idle.pop_back();
    return handle;
  }

  Handle (*create_)();
  void (*unbind_)(Handle);
  std::mutex mutex_;
  std::map<int, std::vector<Handle>> idle_;  // by device
};

}  // namespace skiff::cuda
