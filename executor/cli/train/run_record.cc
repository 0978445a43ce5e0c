#include "train/run_record.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fail.h"
#include "files.h"
#include "flags.h"
#include "logging.h"

namespace skiff::cli {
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

RunRecord::RunRecord(const ModelSource& source, Settings settings, Trainer& trainer)
    : settings_(std::move(settings)),
      trainer_(trainer),
      folder_(source),
      log_(folder_.log(), Resume()) {}

int64_t RunRecord::Resume() {
  if (!FLAGS_resume) return 0;
  const std::string file = RunFolder::checkpoint();
  if (!std::filesystem::exists(file)) {
    Warn(fmt::format("there was no {}, so the run began anew", file));
    trainer_.Restore(trainer_.Snapshot());  // which the other ranks wait for
    return 0;
  }
  Checkpoint checkpoint = LoadCheckpoint(file);
  checkpoint.variables = WithoutUnusedState(checkpoint.variables, trainer_);
  Within(file, [&] {
    RequireResumable(checkpoint.notes, settings_);
    trainer_.Restore(checkpoint);
  });
  if (!HaveSameData(checkpoint.notes, settings_))
    Warn(file + ": the checksum of the data is not that of the earlier run");
  saved_steps_ = checkpoint.steps;
  return checkpoint.steps;
}

void RunRecord::Add(double loss) {
  log_.Add(trainer_.steps(), loss);
  const bool is_due = FLAGS_checkpoint_every > 0
                          ? trainer_.steps() % FLAGS_checkpoint_every == 0
                          : Clock::now() - saved_at_ >= std::chrono::minutes(1);
  if (is_due) Save();
}

void RunRecord::End() {
  if (saved_steps_ != trainer_.steps()) Save();
  Draw();
}

// The weights in hand are finite, but may be what made the step fail. So they replace no earlier
// checkpoint.
void RunRecord::Abandon(const Error& error) {
  if (trainer_.steps() == 0) throw Error(error);
  try {
    if (saved_steps_ < 0) Save();
    Draw();
  } catch (const Error& lesser) {
    Warn(lesser.what());
  }
  if (saved_steps_ < 0) throw Error(error);
  Fail("{}; {} holds step {}", error.what(), RunFolder::checkpoint().string(), saved_steps_);
}

void RunRecord::Save() {
  Checkpoint checkpoint = trainer_.Snapshot();
  checkpoint.notes = settings_;
  SaveCheckpoint(checkpoint, RunFolder::checkpoint());
  saved_steps_ = checkpoint.steps;
  saved_at_ = Clock::now();
}

void RunRecord::Draw() const { WriteFile(folder_.curve(), log_.curve().ToSvg(FLAGS_loss)); }

}  // namespace skiff::cli
