#include "train/run_record.h"

#include <vector>

#include "fail.h"
#include "files.h"
#include "flags.h"
#include "logging.h"
#include "text.h"
#include "train/objective.h"

namespace skiff::cli {
namespace {

using Settings = decltype(Checkpoint::notes);

// What decides which samples a step gets, and what is done with them.
Settings FixedSettings(const DataSet& data) {
  return {{"the number of samples", std::to_string(data.samples())},
          {"--batch_size", std::to_string(FLAGS_batch_size)},
          {"--seed", std::to_string(FLAGS_seed)},
          {"--shuffle", FLAGS_shuffle ? "true" : "false"},
          {"--loss", FLAGS_loss},
          {"--optimizer", FLAGS_optimizer},
          {"--freeze", FLAGS_freeze}};
}

// A resumed run may change these, but a flag that was only forgotten should not go unnoticed.
Settings FreeSettings(const DataSet& data) {
  return {{"the checksum of the data", fmt::format("{:016x}", data.checksum())},
          {"--lr", fmt::format("{}", FLAGS_lr)},
          {"--weight_decay", fmt::format("{}", WeightDecayFromFlags())},
          {"--clip_norm", fmt::format("{}", FLAGS_clip_norm)}};
}

std::vector<std::string> Changes(const Settings& before, const Settings& now) {
  std::vector<std::string> changes;
  for (const auto& [name, value] : now) {
    const std::string earlier = before.contains(name) ? before.at(name) : "";
    if (earlier == value) continue;
    changes.push_back(
        fmt::format(R"({} was "{}" in that run, and is "{}" now)", name, earlier, value));
  }
  return changes;
}

Settings AllSettings(const DataSet& data) {
  Settings settings = FixedSettings(data);
  settings.merge(FreeSettings(data));
  return settings;
}

}  // namespace

RunRecord::RunRecord(const ModelSource& source, const DataSet& data, Trainer& trainer)
    : data_(data), trainer_(trainer), folder_(source), log_(folder_.log(), Resume()) {}

int64_t RunRecord::Resume() {
  if (!FLAGS_resume) return 0;
  const std::string file = folder_.checkpoint();
  if (!std::filesystem::exists(file)) {
    Warn(fmt::format("there was no {}, so the run began anew", file));
    trainer_.Restore(trainer_.Snapshot());  // which the other ranks wait for
    return 0;
  }
  const Checkpoint checkpoint = LoadCheckpoint(file);
  const std::vector<std::string> conflicts = Changes(checkpoint.notes, FixedSettings(data_));
  if (!conflicts.empty()) Fail("{}: {}", file, Join(conflicts, "; "));
  Within(file, [&] { trainer_.Restore(checkpoint); });
  for (const std::string& change : Changes(checkpoint.notes, FreeSettings(data_))) {
    Warn(fmt::format("{}: {}", file, change));
  }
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
  Fail("{}; {} holds step {}", error.what(), folder_.checkpoint().string(), saved_steps_);
}

void RunRecord::Save() {
  Checkpoint checkpoint = trainer_.Snapshot();
  checkpoint.notes = AllSettings(data_);
  SaveCheckpoint(checkpoint, folder_.checkpoint());
  saved_steps_ = checkpoint.steps;
  saved_at_ = Clock::now();
}

void RunRecord::Draw() const { WriteFile(folder_.curve(), log_.curve().ToSvg(FLAGS_loss)); }

std::string DescribeSettings(const DataSet& data) {
  std::string text;
  for (const auto& [name, value] : AllSettings(data)) text += fmt::format("{}={}\n", name, value);
  return text;
}

}  // namespace skiff::cli
