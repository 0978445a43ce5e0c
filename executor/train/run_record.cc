#include "skiff/train/run_record.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "executor/data/files.h"
#include "framework/check.h"

namespace skiff::train {
namespace {

// Drops the optimiser's state for weights that are frozen now, and were trained in the earlier run.
Scope WithoutUnusedState(const Scope& saved, const Trainer& trainer) {
  const std::vector<VarDesc> weights = trainer.program().Weights();
  const auto is_unused_state = [&](const std::string& name) {
    return trainer.scope().Find(name) == nullptr &&
           std::ranges::any_of(weights, [&](const VarDesc& weight) {
             return weight.stop_gradient && name.starts_with(weight.name + '_');
           });
  };
  Scope kept;
  for (const std::string& name : saved.Names()) {
    if (!is_unused_state(name)) kept.Set(name, saved.Get(name));
  }
  return kept;
}

}  // namespace

RunRecord::RunRecord(RunFolder folder, Trainer& trainer, RunRecordOptions options)
    : options_(std::move(options)),
      trainer_(trainer),
      folder_(std::move(folder)),
      log_(folder_.log(), Resume()) {}

int64_t RunRecord::Resume() {
  if (!folder_.resumes()) return 0;
  const std::string file = folder_.checkpoint();
  if (!std::filesystem::exists(file)) {
    Log(Severity::kWarning, Format("there was no {}, so the run started from the beginning", file));
    trainer_.Restore(trainer_.Snapshot());  // The other ranks are waiting for this call.
    return 0;
  }
  Checkpoint checkpoint = LoadCheckpoint(file);
  Within(file, [&] {
    if (options_.check_notes) options_.check_notes(checkpoint.notes);
    if (options_.on_load) options_.on_load(checkpoint);
    checkpoint.variables = WithoutUnusedState(checkpoint.variables, trainer_);
    trainer_.Restore(checkpoint);
  });
  saved_steps_ = checkpoint.steps;
  return checkpoint.steps;
}

void RunRecord::Add(double loss) {
  log_.Add(trainer_.steps(), loss);
  const bool is_due = options_.checkpoint_every > 0
                          ? trainer_.steps() % options_.checkpoint_every == 0
                          : Clock::now() - saved_at_ >= std::chrono::minutes(1);
  if (is_due) Save();
}

void RunRecord::End() {
  if (saved_steps_ != trainer_.steps()) Save();
  Draw();
}

// The current weights are finite, but they may have caused the failure, so they never replace an
// earlier checkpoint.
void RunRecord::Abandon(const Error& error) {
  if (trainer_.steps() == 0) throw Error(error);
  try {
    if (saved_steps_ < 0) Save();
    Draw();
  } catch (const Error& save_error) {
    Log(Severity::kWarning, save_error.what());
  }
  if (saved_steps_ < 0) throw Error(error);
  Fail(error.kind(), "{}; {} holds step {}", error.what(), folder_.checkpoint().string(),
       saved_steps_);
}

void RunRecord::Save() {
  Checkpoint checkpoint = trainer_.Snapshot();
  checkpoint.notes = options_.notes;
  if (options_.on_save) options_.on_save(checkpoint);
  SaveCheckpoint(checkpoint, folder_.checkpoint());
  saved_steps_ = checkpoint.steps;
  saved_at_ = Clock::now();
}

void RunRecord::Draw() const {
  WriteFile(folder_.curve(),
            log_.curve().ToSvg(options_.title, options_.metric ? options_.metric() : Metric()));
}

}  // namespace skiff::train
