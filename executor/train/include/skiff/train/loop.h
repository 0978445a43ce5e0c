// The steps of a training run, alone or on one of several ranks.

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "skiff/group.h"
#include "skiff/train/run_record.h"
#include "skiff/trainer.h"

#pragma GCC visibility push(default)
namespace skiff::train {

// Steps count from 0 across all epochs. A batch must not depend on those before it.
struct Batches {
  std::function<int64_t(int64_t step)> size;
  // Returns the samples [first, end) of a batch.
  std::function<Feeds(int64_t step, int64_t first, int64_t end)> load;
  // Whether to load each batch on another thread, during the step before it.
  bool prefetch = false;
};

struct LoopOptions {
  int64_t steps = 0;  // in all, with those that the trainer has taken
  // The trainer's own.
  Group* group = nullptr;
  // Gets each loss, and is ended after the last step. Only rank 0 has one.
  RunRecord* record = nullptr;
  // Is called after each step, and before its checkpoint.
  std::function<void(double loss)> after_step{};
  // Is asked after each step. If it says so on any rank, all stop.
  std::function<bool()> should_stop{};
};

struct LoopResult {
  std::vector<int64_t> samples_by_rank;  // that each computed
  double step_seconds = 0;               // that this rank spent in steps
  double load_seconds = 0;               // and in loading batches, on whichever thread
};

// With a group, all its ranks must call it.
LoopResult RunSteps(Trainer& trainer, const Batches& batches, const LoopOptions& options);

}  // namespace skiff::train
#pragma GCC visibility pop
