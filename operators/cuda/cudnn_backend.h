// cuDNN's graph API, whose objects are all descriptors that are filled in and then finalised.

#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "operators/cuda/shared_library.h"
#include "operators/cuda/stream.h"

namespace skiff::cuda::cudnn {

const SharedLibrary& Library();

// Throws if `status` is an error. `what` names the call that returned it.
void Check(cudnnStatus_t status, std::string_view what);

// Returns a handle for the calling thread's device, not bound to a stream.
std::shared_ptr<void> BorrowHandle();
cudnnHandle_t HandleOf(CudaStream& stream);

// Copies share one cuDNN object. A descriptor keeps alive the descriptors set as its attributes.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <typename T>
  Descriptor& Set(Name name, Type type, const T& value) {
    return SetArray(name, type, 1, static_cast<const void*>(&value));
  }
  template <typename T>
  Descriptor& Set(Name name, Type type, const std::vector<T>& values) {
    return SetArray(name, type, std::ssize(values), static_cast<const void*>(values.data()));
  }
  Descriptor& Set(Name name, std::span<const Descriptor> parts);
  Descriptor& Set(Name name, const Descriptor& part) { return Set(name, std::span(&part, 1)); }

  Descriptor& Finalize();
  // Finalises a descriptor that cuDNN may reject. Its engines do that with many different statuses.
  bool TryFinalize();

  // Returns at most `max_count` values of an attribute.
  template <typename T>
  std::vector<T> Get(Name name, Type type, size_t max_count) const {
    std::vector<T> values(max_count);
    values.resize(GetArray(name, type, max_count, static_cast<void*>(values.data())));
    return values;
  }
  std::vector<Descriptor> GetParts(Name name, cudnnBackendDescriptorType_t type,
                                   size_t max_count) const;

  // Queues an execution plan on the addresses in a variant pack.
  void Execute(CudaStream& stream, const Descriptor& addresses) const;

 private:
  struct State;

  Descriptor& SetArray(Name name, Type type, int64_t count, const void* values);
  size_t GetArray(Name name, Type type, size_t max_count, void* values) const;

  std::shared_ptr<State> state_;
};

}  // namespace skiff::cuda::cudnn
