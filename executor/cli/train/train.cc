#include <atomic>
#include <chrono>
#include <csignal>

#include "command.h"
#include "fail.h"
#include "files.h"
#include "flags.h"
#include "inputs.h"
#include "loading.h"
#include "logging.h"
#include "random.h"
#include "reports.h"
#include "skiff/export.h"
#include "skiff/trainer.h"
#include "text.h"
#include "train/data_set.h"
#include "train/loss_log.h"
#include "train/objective.h"
#include "train/progress.h"
#include "train/run_folder.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// Lock-free, as whichever thread takes the signal needs it to be.
std::atomic<bool> stop_requested = false;

// From here on, Ctrl-C, a request to terminate and the loss of the terminal end the run after the
// step in hand.
void CatchStopRequests() {
  const auto request_stop = [](int) { stop_requested = true; };
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
  // Under nohup, the run is meant to outlive its terminal.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, request_stop);
}

Trainer MakeTrainer(const ModelSource& source, const Objective& objective,
                    const ModelOptions& options) {
  Scope weights = LoadPresentWeights(source);
  if (FLAGS_random_weights) FillAbsentWeights(source.program, weights, FLAGS_seed);
  Trainer trainer(objective.main, objective.startup, objective.loss,
                  {options.place, weights, options.execution});
  for (const VarDesc& var : source.program.Weights()) {
    if (trainer.scope().Find(var.name) != nullptr) continue;
    Fail(
        "{} lacks the weight \"{}\", which --startup=FILE, --params=FILE or --random_weights can "
        "supply",
        source.weights_path.string(), var.name);
  }
  return trainer;
}

// A run of steps, and the files that it leaves.
class Run {
 public:
  Run(Trainer& trainer, DataSet& data, const RunFolder& folder)
      : trainer_(trainer), data_(data), folder_(folder), log_(folder.log(), Resume()) {}

  const LossLog& log() const { return log_; }

  // Ends with a checkpoint, unless it throws.
  void Until(int64_t last_step) {
    Progress progress(trainer_.steps(), last_step);
    while (trainer_.steps() < last_step && !stop_requested) {
      const double loss = Step();
      log_.Add(trainer_.steps(), loss);
      progress.Step(loss);
      if (IsCheckpointDue()) Save();
    }
    if (saved_steps_ != trainer_.steps()) Save();
    Draw();
  }

 private:
  using Settings = decltype(Checkpoint::notes);

  // What decides which samples a step gets, and what is done with them.
  Settings FixedSettings() const {
    return {{"the number of samples", std::to_string(data_.samples())},
            {"--batch_size", std::to_string(FLAGS_batch_size)},
            {"--seed", std::to_string(FLAGS_seed)},
            {"--shuffle", FLAGS_shuffle ? "true" : "false"},
            {"--loss", FLAGS_loss},
            {"--optimizer", FLAGS_optimizer},
            {"--freeze", FLAGS_freeze}};
  }

  // A resumed run may change these, but a flag that was only forgotten should not go unnoticed.
  Settings FreeSettings() const {
    return {{"the checksum of the data", fmt::format("{:016x}", data_.checksum())},
            {"--lr", fmt::format("{}", FLAGS_lr)},
            {"--weight_decay", fmt::format("{}", WeightDecayFromFlags())},
            {"--clip_norm", fmt::format("{}", FLAGS_clip_norm)}};
  }

  static std::vector<std::string> Changes(const Settings& before, const Settings& now) {
    std::vector<std::string> changes;
    for (const auto& [name, value] : now) {
      const std::string earlier = before.contains(name) ? before.at(name) : "";
      if (earlier == value) continue;
      changes.push_back(
          fmt::format(R"({} was "{}" in that run, and is "{}" now)", name, earlier, value));
    }
    return changes;
  }

  // Returns the number of steps that were taken before.
  int64_t Resume() {
    if (!FLAGS_resume) return 0;
    if (!fs::exists(folder_.checkpoint())) {
      Warn(fmt::format("there was no {}, so the run began anew", folder_.checkpoint().string()));
      return 0;
    }
    const std::string file = folder_.checkpoint();
    const Checkpoint checkpoint = LoadCheckpoint(file);
    const std::vector<std::string> conflicts = Changes(checkpoint.notes, FixedSettings());
    if (!conflicts.empty()) Fail("{}: {}", file, Join(conflicts, "; "));
    Within(file, [&] { trainer_.Restore(checkpoint); });
    for (const std::string& change : Changes(checkpoint.notes, FreeSettings())) {
      Warn(fmt::format("{}: {}", file, change));
    }
    saved_steps_ = checkpoint.steps;
    return checkpoint.steps;
  }

  double Step() {
    try {
      return trainer_.Step(data_.Batch(trainer_.steps())).loss;
    } catch (const Error& error) {
      if (trainer_.steps() == 0) throw;
      // The weights in hand are finite, but may be what made the step fail. So they replace no
      // earlier checkpoint.
      try {
        if (saved_steps_ < 0) Save();
        Draw();
      } catch (const Error& lesser) {
        Warn(lesser.what());
      }
      if (saved_steps_ < 0) throw;
      Fail("{}; {} holds step {}", error.what(), folder_.checkpoint().string(), saved_steps_);
    }
  }

  bool IsCheckpointDue() const {
    if (FLAGS_checkpoint_every > 0) return trainer_.steps() % FLAGS_checkpoint_every == 0;
    return Clock::now() - saved_at_ >= std::chrono::minutes(1);
  }

  void Save() {
    Checkpoint checkpoint = trainer_.Snapshot();
    checkpoint.notes = FixedSettings();
    checkpoint.notes.merge(FreeSettings());
    SaveCheckpoint(checkpoint, folder_.checkpoint());
    saved_steps_ = checkpoint.steps;
    saved_at_ = Clock::now();
  }

  void Draw() const { WriteFile(folder_.curve(), log_.curve().ToSvg(FLAGS_loss)); }

  Trainer& trainer_;
  DataSet& data_;
  const RunFolder& folder_;
  int64_t saved_steps_ = -1;  // of the checkpoint on disk, if there is one
  Clock::time_point saved_at_ = Clock::now();
  LossLog log_;  // last, as it starts from `Resume`
};

// The variables that the exported model computes.
std::vector<std::string> OutputsToExport(const Program& model, const ModelOptions& options) {
  if (!options.fetches.empty()) return options.fetches;
  return HasOptimizer(model) ? std::vector{FLAGS_loss} : model.Outputs();
}

std::string Describe(const TrainReport& report) {
  std::string text = report.steps < report.planned_steps
                         ? fmt::format("Stopped after step {} of {}; --resume goes on from there",
                                       report.steps, report.planned_steps)
                         : "Trained for " + Count(report.steps, "step");
  Rows rows;
  if (report.first_loss && report.final_loss) {
    rows.push_back({"loss", fmt::format("{:.5g} at first, {:.5g} at last", *report.first_loss,
                                        *report.final_loss)});
  }
  rows.insert(rows.end(), {{"program", report.saved.program},
                           {"weights", report.saved.weights},
                           {"checkpoint", report.checkpoint},
                           {"log", report.log},
                           {"curve", report.curve}});
  if (!report.not_in_paddle.empty()) {
    rows.push_back({"note", "Paddle 2.6 cannot run it, as it lacks " + Join(report.not_in_paddle)});
  }
  return text + ":\n" + Table(rows);
}

std::string Train(Arguments arguments) {
  if (FLAGS_loss.empty() || FLAGS_out.empty()) Fail("train needs --loss=L and --out=DIR");
  if (FLAGS_epochs == 0) Fail("--epochs is 0, expected at least 1");
  const ModelSource source = OpenModel(arguments);
  RequireSupported(source);
  const ModelOptions options = OptionsFromFlags(source.program);
  std::vector<Feeds> sets =
      ReadFeeds(arguments.subspan(1), TrainingInputs(source.program), FLAGS_seed);
  if (sets.size() > 1) Fail("train takes one shape for each input");

  // Whatever can be refused is, before any work is done or any file written.
  const Objective objective = BuildObjective(source.program, sets.front());
  const std::vector<std::string> outputs = OutputsToExport(source.program, options);
  const Program model = ForInference(source.program, outputs);
  DataSet data(sets.front(), FLAGS_batch_size,
               FLAGS_shuffle ? std::optional(FLAGS_seed) : std::nullopt);
  Trainer trainer = MakeTrainer(source, objective, options);
  const RunFolder folder(source);
  Run run(trainer, data, folder);

  const int64_t planned_steps = (Dim(data.steps_per_epoch()) * FLAGS_epochs).value();
  CatchStopRequests();
  run.Until(planned_steps);
  const TrainReport report{
      .steps = trainer.steps(),
      .planned_steps = planned_steps,
      .first_loss = run.log().first(),
      .final_loss = run.log().last(),
      .saved = {folder.program(), folder.weights()},
      .checkpoint = folder.checkpoint(),
      .log = folder.log(),
      .curve = folder.curve(),
      .not_in_paddle = Export(model, outputs, trainer.scope(), folder.prefix())};
  return FLAGS_json ? ToJson(report) : Describe(report);
}

}  // namespace

Command TrainCommand() {
  return {.name = "train",
          .usage = "MODEL INPUT... --loss=L --out=DIR",
          .summary = "Trains or fine-tunes a model, and exports the result.",
          .details = R"(
Each INPUT is a whole data set, given as for `skiff run`. Batches are cut along the first axis, or by
sequence where there is a LoD. Ctrl-C ends the run with a checkpoint, which --resume goes on from.
)",
          .example =
              "skiff train classifier x=images.npy label=labels.npy --loss=cross_entropy "
              "--epochs=5 --out=tuned",
          .flags = {{"loss=L"},
                    {"out=DIR", "gets the model, a checkpoint, a loss log and a loss curve"},
                    {"optimizer=NAME"},
                    {"lr=X"},
                    {"weight_decay=X"},
                    {"clip_norm=X"},
                    {"epochs=N"},
                    {"batch_size=N"},
                    {"shuffle"},
                    {"freeze=PATTERN"},
                    {"checkpoint_every=N"},
                    {"resume"},
                    {"startup=FILE"},
                    {"params=FILE"},
                    {"random_weights"},
                    {"fetch=A,B", "the outputs of the exported model, in place of the program's"},
                    {"seed=N", "of the order of the samples, and all else that is random"},
                    {"place=PLACE"},
                    {"tf32"},
                    {"threads=N"},
                    {"reference"},
                    {"json"}},
          .execute = Train};
}

}  // namespace skiff::cli
