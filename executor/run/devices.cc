#include "executor/run/devices.h"

#include <utility>

#include "operators/cuda/cuda.h"
#include "skiff/placement.h"

namespace skiff {
namespace {

struct Devices {
  std::mutex mutex;
  std::map<int, std::unique_ptr<Device>> by_number;
};

// The devices are never destroyed. A static tensor could outlive them, and CUDA may already have
// shut down when static destructors run.
Devices& OpenDevices() {
  static auto& devices = *new Devices;
  return devices;
}

}  // namespace

Device* DeviceAt(const Place& place) {
  const auto* gpu = std::get_if<CUDAPlace>(&place);
  if (gpu == nullptr) return nullptr;
  const std::scoped_lock lock(OpenDevices().mutex);
  std::unique_ptr<Device>& device = OpenDevices().by_number[gpu->device];
  if (device == nullptr) device = cuda::Open(*gpu);
  return device.get();
}

void AddDevice(std::unique_ptr<Device> device) {
  const std::scoped_lock lock(OpenDevices().mutex);
  OpenDevices().by_number.try_emplace(device->place().device, std::move(device));
}

int CountGpus() { return cuda::CountGpus(); }

bool IsUsable(const Place& place) try {
  CopyTo(place, LoDTensor::From<uint8_t>({1}, {0}));
  return true;
} catch (const Error& error) {
  return error.kind() == ErrorKind::kMemory;
}

LoDTensor CopyTo(const Place& place, const LoDTensor& tensor) {
  if (Device* device = DeviceAt(place)) return device->CopyOf(tensor);
  return tensor.on_host() ? tensor.Clone() : tensor.ToHost();
}

LoDTensor BorrowAt(const Place& place, DType dtype, Dims dims, void* data,
                   const std::shared_ptr<void>& owner) {
  if (Device* device = DeviceAt(place)) return device->Borrow(dtype, std::move(dims), data, owner);
  return LoDTensor::Borrow(dtype, std::move(dims), data, owner);
}

}  // namespace skiff
