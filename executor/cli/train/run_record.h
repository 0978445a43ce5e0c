#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "loading.h"
#include "skiff/error.h"
#include "skiff/trainer.h"
#include "train/data_set.h"
#include "train/loss_log.h"
#include "train/run_folder.h"

namespace skiff::cli {

// What a run leaves in --out as it goes: checkpoints, and the log and the curve of its losses.
class RunRecord {
 public:
  // With --resume, it restores the trainer, unless the checkpoint is of a run with other settings.
  RunRecord(const ModelSource& source, const DataSet& data, Trainer& trainer);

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

  const DataSet& data_;
  Trainer& trainer_;
  RunFolder folder_;
  int64_t saved_steps_ = -1;  // of the checkpoint on disk, if there is one
  Clock::time_point saved_at_ = Clock::now();
  LossLog log_;  // last, as it starts from `Resume`
};

// What decides which samples a step gets and what is done with them, in words.
std::string DescribeSettings(const DataSet& data);

}  // namespace skiff::cli
