#pragma once

#include <memory>
#include <random>
#include <span>
#include <vector>

#include "executor/plan/plan.h"
#include "framework/device.h"
#include "framework/lru_cache.h"
#include "skiff/model.h"

namespace skiff {

// The device's part of a workspace: a stream, an arena in device memory, and the recorded runs that
// it can replay. No work is pending on the stream between calls.
class DeviceRunner {
 public:
  DeviceRunner(Device& device, const Options& options);
  DeviceRunner(const DeviceRunner&) = delete;
  DeviceRunner& operator=(const DeviceRunner&) = delete;
  ~DeviceRunner();

  // Uploads the inputs that are not on the device yet, runs the plan, and returns its outputs on
  // the device.
  std::vector<LoDTensor> Run(const Graph& graph, const Plan& plan,
                             std::span<const LoDTensor* const> inputs, std::mt19937_64& random,
                             const RunOptions& run);

  // Replaces each tensor that is on a device by a copy on the host.
  void Download(std::span<LoDTensor> tensors);

 private:
  // The state of a plan that has already run at the same addresses.
  struct Repeat {
    std::unique_ptr<Recording> recording;
    int failed_recordings = 0;
  };

  void Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
            std::span<const LoDTensor> outputs, std::mt19937_64& random);
  void* AllocateForRun(int64_t bytes);
  void* AddressOnDevice(const LoDTensor& tensor);
  void Enqueue(const Graph& graph, const Plan& plan, const RunOptions& run);

  Device& device_;
  bool check_memory_;
  bool replays_;
  std::unique_ptr<Stream> stream_;
  Device::Pool pool_;
  Threads threads_{1};
  LoDTensor arena_;
  std::vector<std::shared_ptr<void>> temporaries_;    // for the current run
  std::vector<std::byte*> pointers_;                  // by buffer
  uint64_t* status_ = nullptr;                        // null for a plan with no check
  LruCache<std::vector<uintptr_t>, Repeat> repeats_;  // by the plan and its addresses
};

}  // namespace skiff
