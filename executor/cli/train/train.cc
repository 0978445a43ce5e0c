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

// From here on, Ctrl-C and a request to terminate end the run after the step in hand.
void CatchStopRequests() {
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int) { stop_requested = true; });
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
  // What decides which samples a step gets, and what is done with them.
  std::map<std::string, std::string, std::less<>> Settings() const {
    return {{"the number of samples", std::to_string(data_.samples())},
            {"--batch_size", std::to_string(FLAGS_batch_size)},
            {"--seed", std::to_string(FLAGS_seed)},
            {"--shuffle", FLAGS_shuffle ? "true" : "false"},
            {"--loss", FLAGS_loss},
            {"--optimizer", FLAGS_optimizer},
            {"--freeze", FLAGS_freeze}};
  }

  // Returns the number of steps that were taken before.
  int64_t Resume() {
    if (!FLAGS_resume) return 0;
    if (!fs::exists(folder_.checkpoint())) {
      Warn(fmt::format("there was no {}, so the run began anew", folder_.checkpoint().string()));
      return 0;
    }
    Checkpoint checkpoint = LoadCheckpoint(folder_.checkpoint());
    Within(folder_.checkpoint().string(), [&] {
      for (const auto& [name, value] : Settings()) {
        if (checkpoint.notes[name] == value) continue;
        Fail(R"({} was "{}" in that run, and is "{}" now)", name, checkpoint.notes[name], value);
      }
      trainer_.Restore(checkpoint);
    });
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
    checkpoint.notes = Settings();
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
                    {"threads=N"},
                    {"reference"},
                    {"json"}},
          .execute = Train};
}

}  // namespace skiff::cli
