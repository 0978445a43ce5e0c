#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "executor/stage.h"
#include "skiff/emitter.h"
#include "skiff/options.h"

namespace skiff {

// One stage, worked out for one set of input shapes. It never changes, so threads can share it.
struct Plan {
  // Where the memory behind an `Address::buffer` is.
  struct Buffer {
    enum class Home : uint8_t {
      kArena,      // at the offset `position`
      kConstant,   // in constants[position]
      kInput,      // in the stage's input `position`
      kOutput,     // in the stage's output `position`
      kRandomKey,  // drawn for the run
    };

    Home home = Home::kArena;
    int64_t position = 0;
    int64_t bytes = 0;
    bool used = false;  // by a step, which is not so for an input whose shape alone matters
  };

  struct Op {
    const Node* node;
    std::vector<Step> steps;
    TensorMeta result;  // for profiles
    int64_t flops;      // for profiles
  };

  // On a device, where a step cannot throw.
  struct Check {
    const Node* node;
    std::shared_ptr<const BodyCall> call;
  };

  // The steps also work if this output lies on top of this input, which is read no more.
  struct Overwrite {
    size_t output, input;
  };

  uint64_t stamp = 0;  // no other plan's
  std::vector<Check> checks;
  std::vector<Op> ops;  // only those that have steps
  std::vector<Buffer> buffers;
  std::vector<LoDTensor> constants;
  std::vector<TensorMeta> outputs;
  std::vector<Overwrite> overwrites;  // at most one for each input and each output
  int64_t arena_bytes = 0;
};

// What a plan depends on: the inputs' types, dims and LoDs, and the elements of the keyed ones.
void WritePlanKey(const Stage& stage, std::span<const LoDTensor* const> inputs,
                  std::vector<int64_t>& key);

// `options.threads` must be resolved already. The plan points into `graph`, and not into `inputs`.
// `device` is null for a stage on the host.
Plan MakePlan(const Graph& graph, const Stage& stage, std::span<const LoDTensor* const> inputs,
              const Options& options, Device* device);

}  // namespace skiff
