#include <atomic>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <utility>

#include "command.h"
#include "fail.h"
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
#include "train/objective.h"
#include "train/progress.h"
#include "train/ranks.h"
#include "train/run_record.h"
#include "train/settings.h"

namespace skiff::cli {
namespace {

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

Trainer MakeTrainer(const ModelSource& source, Scope weights, const Objective& objective,
                    const ModelOptions& options) {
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

// The steps of one rank.
class Steps {
 public:
  Steps(Trainer& trainer, DataSet& data, const Ranks& ranks)
      : trainer_(trainer), data_(data), ranks_(ranks) {}

  int64_t planned() const { return (Dim(data_.steps_per_epoch()) * FLAGS_epochs).value(); }
  int64_t samples() const { return samples_; }  // that this rank has computed

  // Takes a step, and returns its loss once all the ranks have it. Null when the run is over.
  std::optional<double> Next() {
    if (stopped_ || trainer_.steps() >= planned()) return std::nullopt;
    const double loss = Take();
    stopped_ = ranks_.Any(stop_requested);
    return loss;
  }

 private:
  double Take() {
    const int64_t step = trainer_.steps();
    const auto [first, end] = ranks_.ShareOf(data_.BatchSize(step));
    if (first == end) return trainer_.Follow(data_.Batch(step, 0, 1)).loss;
    samples_ += end - first;
    return trainer_.Step(data_.Batch(step, first, end)).loss;
  }

  Trainer& trainer_;
  DataSet& data_;
  const Ranks& ranks_;
  int64_t samples_ = 0;
  bool stopped_ = false;
};

// A step that is not finite fails on every rank. Rank 0 then needs a few steps' time to find the
// cause and to save, before the end of this one ends it.
void TakeInSilence(Steps& steps) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  try {
    while (steps.Next()) start = Clock::now();
  } catch (const Error&) {
    std::this_thread::sleep_for(5 * (Clock::now() - start));
    throw;
  }
}

void TakeAndRecord(Steps& steps, const Trainer& trainer, RunRecord& record) {
  Progress progress(trainer.steps(), steps.planned());
  const auto next = [&] {
    try {
      return steps.Next();
    } catch (const Error& error) {
      record.Abandon(error);
    }
  };
  while (const std::optional<double> loss = next()) {
    progress.Step(*loss);
    record.Add(*loss);
  }
  record.End();
}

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
  if (report.samples_by_rank.size() > 1)
    text += " on " + Count(std::ssize(report.samples_by_rank), "rank");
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

std::string TrainAs(const Ranks& ranks, Arguments arguments) {
  ranks.RequireSame("--resume", FLAGS_resume ? "true" : "false");
  const Settings earlier = FLAGS_out.empty() ? Settings{} : ResumeSettings(ranks);
  if (FLAGS_resume && FLAGS_loss.empty() && !FLAGS_out.empty())
    Fail("{} has no run to resume, and a new one needs --loss=L", FLAGS_out);
  if (FLAGS_loss.empty() || FLAGS_out.empty()) Fail("train needs --loss=L and --out=DIR");
  if (FLAGS_epochs == 0) Fail("--epochs is 0, expected at least 1");
  const ModelSource source = OpenModel(arguments, InfoFile::kRead);
  RequireSupported(source);
  ModelOptions options = OptionsFromFlags(source.program);
  ranks.Assign(options);
  Scope weights = LoadPresentWeights(source);
  if (earlier.empty()) ChooseDefaults(/*pretrained=*/!weights.Names().empty());
  const std::vector<VarDesc> declared = TrainingInputs(source.program);
  const std::vector inputs = CompleteInputs(arguments.subspan(1), InputsIn(earlier), declared);
  std::vector<Feeds> sets = ReadFeeds(inputs, declared, FLAGS_seed);
  if (sets.size() > 1) Fail("train takes one shape for each input");

  // Whatever can be refused is, before any work is done or any file written.
  const Objective objective = BuildObjective(source.program, sets.front());
  const std::vector<std::string> outputs = OutputsToExport(source.program, options);
  const Program model = ForInference(source.program, outputs);
  DataSet data(sets.front(), FLAGS_batch_size,
               FLAGS_shuffle ? std::optional(FLAGS_seed) : std::nullopt);
  const Settings settings = CurrentSettings(data, inputs);
  ranks.RequireSame("the data or a flag", DescribeShared(settings));
  Trainer trainer = MakeTrainer(source, std::move(weights), objective, options);
  Steps steps(trainer, data, ranks);
  if (!ranks.leads()) {
    if (FLAGS_resume) trainer.Restore(trainer.Snapshot());
    CatchStopRequests();
    TakeInSilence(steps);
    ranks.Gather(steps.samples());
    LogWarnings(/*most=*/0);  // Rank 0 has the same.
    return "";
  }

  RunRecord record(source, settings, trainer);
  const RunFolder& folder = record.folder();
  if (!ranks.is_alone()) SaveProgram(trainer.program(), folder.distributed_program());
  CatchStopRequests();
  TakeAndRecord(steps, trainer, record);
  const TrainReport report{
      .steps = trainer.steps(),
      .planned_steps = steps.planned(),
      .first_loss = record.log().first(),
      .final_loss = record.log().last(),
      .saved = {folder.program(), folder.weights()},
      .checkpoint = RunFolder::checkpoint(),
      .log = folder.log(),
      .curve = folder.curve(),
      .not_in_paddle = Export(model, outputs, trainer.scope(), folder.prefix()),
      .samples_by_rank = ranks.Gather(steps.samples())};
  folder.CopyCompanionFiles(source);
  return FLAGS_json ? ToJson(report) : Describe(report);
}

std::string Train(Arguments arguments) {
  const Ranks ranks;
  return ranks.Do([&] { return TrainAs(ranks, arguments); });
}

}  // namespace

Command TrainCommand() {
  return {.name = "train",
          .usage = "MODEL INPUT... --loss=L --out=DIR",
          .summary = "Trains or fine-tunes a model, and exports the result.",
          .details = R"(
Each INPUT is a whole data set, given as for `skiff run`. Batches are cut along the first axis, or by
sequence where there is a LoD. Ctrl-C ends the run with a checkpoint, which --resume goes on from.
Under `mpirun -n N`, the ranks share each batch.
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
                    {"unfreeze=PATTERN"},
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
                    {"memory_limit_mb=N"},
                    {"loop_limit=N"},
                    {"reference"},
                    {"json"}},
          .execute = Train};
}

}  // namespace skiff::cli
