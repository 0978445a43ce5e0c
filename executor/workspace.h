#pragma once

#include <optional>
#include <random>
#include <span>
#include <vector>

#include "executor/arena_memory.h"
#include "executor/device_runner.h"
#include "executor/plan.h"
#include "skiff/model.h"
#include "skiff/threads.h"

namespace skiff {

// All that a run changes: one caller's arena, threads and random state. The arena grows to fit the
// largest plan so far.
class Workspace {
 public:
  Workspace(const Options& options, Device* device);

  // Returns the plan's outputs, where the stage runs. One on the host needs its inputs there, and
  // computes in `placed`, which is empty or has a tensor to fill, or none, for each output.
  std::vector<LoDTensor> Run(const Graph& graph, const Stage& stage, const Plan& plan,
                             std::span<const LoDTensor* const> inputs,
                             std::span<std::optional<LoDTensor>> placed, const RunOptions& run);

  // Replaces each tensor that is on a device by a copy on the host.
  void Download(std::span<LoDTensor> tensors);

  void Reseed(uint64_t seed) { random_.seed(seed); }

  ArenaMemory& arena() { return arena_; }

  // That the loops of the run in hand have taken.
  int64_t& turns() { return turns_; }

  // Room for a plan's key, kept to spare an allocation.
  std::vector<int64_t>& key() { return key_; }

 private:
  void Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
            std::span<LoDTensor> outputs);

  bool check_memory_;
  int64_t turns_ = 0;
  Threads threads_;
  std::optional<DeviceRunner> device_;
  std::mt19937_64 random_;
  ArenaMemory arena_;
  std::vector<std::byte*> pointers_;   // by buffer
  std::vector<uint64_t> random_keys_;  // by buffer
  std::vector<int64_t> key_;
};

}  // namespace skiff
