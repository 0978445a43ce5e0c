#pragma once

#include <chrono>
#include <cstdint>

#include "loading.h"
#include "skiff/error.h"
#include "skiff/trainer.h"
#include "train/loss_log.h"
#include "train/run_folder.h"
#include "train/settings.h"

namespace skiff::cli {

// What a run leaves in --out as it goes: checkpoints, and the log and the curve of its losses.
class RunRecord {
 public:
  // With --resume, it restores the trainer, unless the checkpoint is of a run with other settings.
  RunRecord(const ModelSource& source, Settings settings, Trainer& trainer);

  const RunFolder& folder() const { return folder_; }
  const LossLog& log() const { return log_; }

  // After each step.
  void Add(double loss);
  void End();
  // After a step has failed. Throws the error, with what is left of the run.
  [[noreturn]] void Abandon(const Error& error);

 private:
  using Clock = std::chrono::steady_clock;

  // Returns the number of steps that were taken before.
  int64_t Resume();
  void Save();
  void Draw() const;

  Settings settings_;
  Trainer& trainer_;
  RunFolder folder_;
  int64_t saved_steps_ = -1;  // of the checkpoint on disk, if there is one
  Clock::time_point saved_at_ = Clock::now();
  LossLog log_;  // last, as it starts from `Resume`
};

}  // namespace skiff::cli
