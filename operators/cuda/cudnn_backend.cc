#include "operators/cuda/cudnn_backend.h"

#include <algorithm>

#include "operators/cuda/handle_pool.h"

namespace skiff::cuda::cudnn {
namespace {

struct Functions {
  SharedLibrary library{Format("libcudnn.so.{}", CUDNN_MAJOR)};
  SKIFF_IMPORT(cudnnGetErrorString);
  SKIFF_IMPORT(cudnnCreate);
  SKIFF_IMPORT(cudnnSetStream);
  SKIFF_IMPORT(cudnnBackendCreateDescriptor);
  SKIFF_IMPORT(cudnnBackendDestroyDescriptor);
  SKIFF_IMPORT(cudnnBackendSetAttribute);
  SKIFF_IMPORT(cudnnBackendGetAttribute);
  SKIFF_IMPORT(cudnnBackendFinalize);
  SKIFF_IMPORT(cudnnBackendExecute);
};

// The table is never destroyed, because a static executor may still use it at exit.
const Functions& Api() {
  static const Functions& functions = *new Functions;
  return functions;
}

bool IsOutOfMemory(cudnnStatus_t status) {
  return status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
}

cudnnHandle_t NewHandle() {
  cudnnHandle_t handle = nullptr;
  Check(Api().cudnnCreate(&handle), "cudnnCreate");
  return handle;
}

}  // namespace

const SharedLibrary& Library() { return Api().library; }

void Check(cudnnStatus_t status, std::string_view what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  Fail(IsOutOfMemory(status) ? ErrorKind::kMemory : ErrorKind::kDevice, "{}: {}", what,
       Api().cudnnGetErrorString(status));
}

std::shared_ptr<void> BorrowHandle() {
  static auto& pool = *new HandlePool<cudnnHandle_t>(
      NewHandle, [](cudnnHandle_t handle) { Api().cudnnSetStream(handle, nullptr); });
  return pool.Borrow();
}

cudnnHandle_t HandleOf(CudaStream& stream) {
  if (stream.cudnn() == nullptr) {
    std::shared_ptr<void> handle = BorrowHandle();
    Check(Api().cudnnSetStream(static_cast<cudnnHandle_t>(handle.get()), stream.handle()),
          "cudnnSetStream");
    stream.cudnn() = std::move(handle);
  }
  return static_cast<cudnnHandle_t>(stream.cudnn().get());
}

struct Descriptor::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (handle != nullptr) Api().cudnnBackendDestroyDescriptor(handle);
  }

  cudnnBackendDescriptor_t handle = nullptr;
  std::vector<Descriptor> parts;
};

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  Check(Api().cudnnBackendCreateDescriptor(type, &state_->handle), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::SetArray(Name name, Type type, int64_t count, const void* values) {
  Check(Api().cudnnBackendSetAttribute(state_->handle, name, type, count, values),
        "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::Set(Name name, std::span<const Descriptor> parts) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& part : parts)
    handles.push_back(state_->parts.emplace_back(part).state_->handle);
  return Set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles);
}

Descriptor& Descriptor::Finalize() {
  Check(Api().cudnnBackendFinalize(state_->handle), "cudnnBackendFinalize");
  return *this;
}

bool Descriptor::TryFinalize() {
  const cudnnStatus_t status = Api().cudnnBackendFinalize(state_->handle);
  // A refusal is remembered for the shape, and a lack of memory must not be.
  if (IsOutOfMemory(status)) Check(status, "cudnnBackendFinalize");
  return status == CUDNN_STATUS_SUCCESS;
}

size_t Descriptor::GetArray(Name name, Type type, size_t max_count, void* values) const {
  int64_t count = 0;
  Check(Api().cudnnBackendGetAttribute(state_->handle, name, type, static_cast<int64_t>(max_count),
                                       &count, values),
        "cudnnBackendGetAttribute");
  return std::min(static_cast<size_t>(count), max_count);
}

std::vector<Descriptor> Descriptor::GetParts(Name name, cudnnBackendDescriptorType_t type,
                                             size_t max_count) const {
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles;
  while (parts.size() < max_count) {
    State& part = *parts.emplace_back(type).state_;
    part.parts.push_back(*this);
    handles.push_back(part.handle);
  }
  const size_t count =
      GetArray(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, max_count, static_cast<void*>(handles.data()));
  parts.erase(parts.begin() + static_cast<ptrdiff_t>(count), parts.end());
  return parts;
}

void Descriptor::Execute(CudaStream& stream, const Descriptor& addresses) const {
  Check(Api().cudnnBackendExecute(HandleOf(stream), state_->handle, addresses.state_->handle),
        "cudnnBackendExecute");
}

}  // namespace skiff::cuda::cudnn
