#pragma once

#include <optional>
#include <random>
#include <span>
#include <vector>

#include "executor/plan/plan.h"
#include "executor/run/arena_memory.h"
#include "executor/run/device_runner.h"
#include "skiff/model.h"
#include "skiff/threads.h"

namespace skiff {

// The mutable state of a run: one caller's arena, threads and random generator. The arena grows to
// fit the largest plan so far.
class Workspace {
 public:
  Workspace(const Options& options, Device* device);

  // Runs one stage, and returns its outputs on the host or the device where it ran. A stage on the
  // host needs its inputs on the host. `placed` is empty, or has an entry for each output, which
  // may be a tensor to compute that output into.
  std::vector<LoDTensor> Run(const Graph& graph, const Stage& stage, const Plan& plan,
                             std::span<const LoDTensor* const> inputs,
                             std::span<std::optional<LoDTensor>> placed, const RunOptions& run);

  // Replaces each tensor that is on a device by a copy on the host.
  void Download(std::span<LoDTensor> tensors);

  void Reseed(uint64_t seed) { random_.seed(seed); }

  ArenaMemory& arena() { return arena_; }

  // Loop iterations in the current run.
  int64_t& iterations() { return iterations_; }

  // A buffer for a plan's cache key, which is reused to avoid an allocation.
  std::vector<int64_t>& key() { return key_; }

 private:
  void Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
            std::span<LoDTensor> outputs);

  bool check_memory_;
  int64_t iterations_ = 0;
  Threads threads_;
  std::optional<DeviceRunner> device_;
  std::mt19937_64 random_;
  ArenaMemory arena_;
  std::vector<std::byte*> pointers_;   // by buffer
  std::vector<uint64_t> random_keys_;  // by buffer
  std::vector<int64_t> key_;
};

}  // namespace skiff
