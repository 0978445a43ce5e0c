#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "executor/plan/stage.h"
#include "skiff/emitter.h"
#include "skiff/options.h"

namespace skiff {

// How many plans a stage caches. A plan takes about 500 bytes for each operator, and is quick to
// make. With a larger cache, a small model's memory would grow noticeably with the number of shapes
// that it has seen.
inline constexpr size_t kPlansPerStage = 8;
// On a GPU, a new plan asks cuDNN and cuBLASLt for algorithms and must be recorded, which takes as
// long as many runs.
inline constexpr size_t kPlansPerDeviceStage = 256;

// The steps and buffers of one stage, for one set of input shapes. A plan is immutable, so threads
// can share it.
struct Plan {
  // Where the memory behind an `Address::buffer` is.
  struct Buffer {
    enum class Storage : uint8_t {
      kArena,      // at the offset `position`
      kConstant,   // in constants[position]
      kInput,      // in the stage's input `position`
      kOutput,     // in the stage's output `position`
      kRandomKey,  // a random number that is drawn for each run
    };

    Storage storage = Storage::kArena;
    int64_t position = 0;
    int64_t bytes = 0;
    bool used = false;  // whether a step accesses it; false if only its shape matters
  };

  struct Op {
    const Node* node;
    std::vector<Step> steps;
    TensorMeta result;                  // for profiles
    int64_t flops;                      // for profiles
    const AnyMethod* method = nullptr;  // for profiles
  };

  // A check of data on a device. A step cannot throw there, so the error is raised after the run.
  struct Check {
    const Node* node;
    std::shared_ptr<const BodyCall> call;
  };

  // An output that may be computed in place over an input, which nothing reads afterwards.
  struct Overwrite {
    size_t output, input;
  };

  uint64_t stamp = 0;  // a unique ID
  std::vector<Check> checks;
  std::vector<Op> ops;  // only those that have steps
  std::vector<Buffer> buffers;
  std::vector<LoDTensor> constants;
  std::vector<TensorMeta> outputs;
  std::vector<Overwrite> overwrites;  // at most one for each input and each output
  int64_t arena_bytes = 0;
};

// Writes the plan's cache key: the types, dims and LoDs of the inputs, and the elements of those
// that are `keyed`.
void WritePlanKey(const Stage& stage, std::span<const LoDTensor* const> inputs,
                  std::vector<int64_t>& key);

// `options.threads` must be resolved already. The plan points into `graph`, and not into `inputs`.
// `device` is null for a stage on the host.
Plan MakePlan(const Graph& graph, const Stage& stage, std::span<const LoDTensor* const> inputs,
              const Options& options, Device* device);

}  // namespace skiff
