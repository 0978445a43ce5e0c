#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "skiff/checkpoint.h"
#include "skiff/error.h"
#include "skiff/train/loss_log.h"
#include "skiff/train/run_folder.h"
#include "skiff/trainer.h"

#pragma GCC visibility push(default)
namespace skiff::train {

using Notes = decltype(Checkpoint::notes);

struct RunRecordOptions {
  // The number of steps between checkpoints. Zero saves one about every minute.
  int64_t checkpoint_every = 0;
  // The title of the loss curve.
  std::string title = "loss";
  // Stored in every checkpoint, for instance the settings of the run.
  Notes notes{};
  // When a run resumes, this receives the notes of its checkpoint before the trainer is restored.
  // It may throw to refuse the checkpoint.
  std::function<void(const Notes& earlier)> check_notes{};
  // The first adds state of your own to each checkpoint, and the second must take it out again.
  std::function<void(Checkpoint&)> on_save{}, on_load{};
  // Gives what is drawn beside the loss.
  std::function<Metric()> metric{};
};

// Writes the checkpoints, the loss log and the loss curve of a run into its folder. Only one thread
// at a time may use it, and not during a step of the trainer.
class RunRecord {
 public:
  // `trainer` must outlive the record. If the folder resumes a run, this calls `trainer.Restore`,
  // even if there is no checkpoint yet. The other ranks of a group must then call `Restore` too.
  RunRecord(RunFolder folder, Trainer& trainer, RunRecordOptions options = {});

  const RunFolder& folder() const { return folder_; }
  const LossLog& log() const { return log_; }

  // Call this after each step. It logs the loss, and saves a checkpoint if one is due.
  void Add(double loss);
  // Call this after the last step. It saves the final checkpoint and draws the curve.
  void End();
  // Call this if a step has failed. It saves a checkpoint if there is none yet, draws the curve,
  // and throws `error` with a note that says which step the checkpoint holds.
  [[noreturn]] void Abandon(const Error& error);

 private:
  using Clock = std::chrono::steady_clock;

  // Restores the trainer if the run resumes, and returns the number of steps taken so far.
  int64_t Resume();
  void Save();
  void Draw() const;

  RunRecordOptions options_;
  Trainer& trainer_;
  RunFolder folder_;
  int64_t saved_steps_ = -1;  // the steps in the checkpoint on disk, or -1 if there is none
  Clock::time_point saved_at_ = Clock::now();
  LossLog log_;  // It is declared last, because its initialiser calls `Resume`.
};

}  // namespace skiff::train
#pragma GCC visibility pop
