#pragma once

#include <memory>
#include <random>
#include <span>
#include <vector>

#include "executor/lru_cache.h"
#include "executor/plan.h"
#include "framework/device.h"
#include "skiff/model.h"

namespace skiff {

// A workspace's side on a device: its stream, its arena there, and the runs that it can replay.
// Nothing is pending on the stream between calls.
class DeviceRunner {
 public:
  DeviceRunner(Device& device, const Options& options);

  // Uploads the inputs that are elsewhere, and returns the outputs on the device.
  std::vector<LoDTensor> Run(const Graph& graph, const Plan& plan,
                             std::span<const LoDTensor* const> inputs, std::mt19937_64& random,
                             const RunOptions& run);

  // Replaces each tensor that is on a device by a copy on the host.
  void Download(std::span<LoDTensor> tensors);

 private:
  void Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
            std::span<const LoDTensor> outputs, std::mt19937_64& random);
  void* Borrow(int64_t bytes);
  void* Bring(const LoDTensor& tensor);
  void Enqueue(const Graph& graph, const Plan& plan, const RunOptions& run);

  Device& device_;
  bool check_memory_;
  bool replays_;
  std::unique_ptr<Stream> stream_;
  Threads threads_{1};
  LoDTensor arena_;
  std::vector<std::shared_ptr<void>> borrowed_;  // for the run in hand
  std::vector<std::byte*> pointers_;             // by buffer
  uint64_t* status_ = nullptr;
  // By the plan and its addresses. Null for those that have come only once.
  LruCache<std::vector<uintptr_t>, std::unique_ptr<Recording>> recordings_;
};

}  // namespace skiff
