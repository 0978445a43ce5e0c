// The batches of a fine-tuning run, read from disk.

#pragma once

#include "executor/tune/task.h"

namespace skiff::train {

struct EpochOptions {
  int64_t batch_size;
  uint64_t seed;
  bool shuffle, augment;
};

// A batch depends on the seed and on the number of its step alone, and a picture's augmentation on
// the seed and its place in the run. `task` and `examples` must outlive the result.
Batches BatchesOf(const TuningTask& task, std::span<const Example> examples,
                  const EpochOptions& options);

}  // namespace skiff::train
