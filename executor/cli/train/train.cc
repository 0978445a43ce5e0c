#include <atomic>
#include <chrono>
#include <csignal>
#include <limits>
#include <optional>
#include <thread>
#include <utility>

#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "inputs.h"
#include "loading.h"
#include "logging.h"
#include "progress.h"
#include "random.h"
#include "reports.h"
#include "skiff/data/data_set.h"
#include "skiff/export.h"
#include "skiff/train/objective.h"
#include "skiff/train/run_record.h"
#include "skiff/trainer.h"
#include "text.h"
#include "train/ranks.h"
#include "train/settings.h"

namespace skiff::cli {
namespace {

// A signal handler sets this on any thread, so it must be lock-free.
std::atomic<bool> stop_requested = false;

// From here on, Ctrl-C, a request to terminate and the loss of the terminal end the run after the
// current step.
void CatchStopRequests() {
  const auto request_stop = [](int) { stop_requested = true; };
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
  // Under nohup, the run is meant to outlive its terminal.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, request_stop);
}

// Sets the defaults of a new run that depend on the optimiser and on where the weights come from.
void ChooseDefaults(bool pretrained) {
  // docs/training.md has the measurement that this rate is based on.
  if (pretrained) SetFlagDefault("lr", "0.00001");
  if (FLAGS_optimizer == "adamw") SetFlagDefault("weight_decay", "0.01");
}

ValueOptions TrainingValueOptions() {
  ValueOptions options = ValueOptionsFromFlags();
  options.limit.for_training = true;
  return options;
}

float NonNegativeFloat(std::string_view flag, double value) {
  if (value >= 0 && value <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  Fail("--{} is {}, expected at least 0 and within the range of float32", flag, value);
}

Optimizer OptimizerFromFlags() {
  const float rate = NonNegativeFloat("lr", FLAGS_lr);
  const Regularization regularization{
      .clip_global_norm = NonNegativeFloat("clip_norm", FLAGS_clip_norm),
      .weight_decay = NonNegativeFloat("weight_decay", FLAGS_weight_decay)};
  if (FLAGS_optimizer == "sgd") return Sgd(rate, regularization);
  if (FLAGS_optimizer == "momentum") return Momentum(rate, regularization);
  if (FLAGS_optimizer == "adam") return Adam(rate, regularization);
  if (FLAGS_optimizer == "adamw") return AdamW(rate, regularization);
  Fail("--optimizer is \"{}\", expected sgd, momentum, adam or adamw", FLAGS_optimizer);
}

std::vector<std::string> ParsePatterns(const std::string& list) {
  const std::vector<std::string_view> patterns = Split(list, ',');
  return {patterns.begin(), patterns.end()};
}

train::ObjectiveOptions ObjectiveOptionsFromFlags(const Program& model) {
  train::ObjectiveOptions options{.loss = FLAGS_loss, .ops = &OpsFromFlags()};
  if (!FLAGS_startup.empty()) options.startup = LoadStartup(FLAGS_startup, model);
  if (train::HasOptimizer(model)) {
    for (const char* flag :
         {"optimizer", "lr", "weight_decay", "clip_norm", "freeze", "unfreeze"}) {
      Require(!IsGiven(flag),
              "the program holds its own optimiser, and is run as it is, so --{} cannot apply",
              flag);
    }
    return options;
  }
  options.optimizer = OptimizerFromFlags();
  options.freeze = ParsePatterns(FLAGS_freeze);
  options.unfreeze = ParsePatterns(FLAGS_unfreeze);
  return options;
}

// `declared` is the result of `TrainingInputs`, which ends with the labels if the loss takes any.
Feeds ReadTrainingData(Arguments inputs, const std::vector<VarDesc>& declared,
                       const Program& model) {
  std::vector<Feeds> sets = ReadFeeds(inputs, declared, TrainingValueOptions());
  if (sets.size() > 1) Fail("train takes one shape for each input");
  if (declared.size() > model.Inputs().size() && !sets.front().contains(declared.back().name))
    Fail("--loss={} needs the labels, as {}=FILE.npy", FLAGS_loss, declared.back().name);
  if (sets.front().empty()) Fail("train needs data, as NAME=FILE.npy for each input");
  return std::move(sets.front());
}

data::DataSet MakeDataSet(const Feeds& feeds) {
  try {
    return data::DataSet(
        feeds, {.batch_size = FLAGS_batch_size, .shuffle = FLAGS_shuffle, .seed = FLAGS_seed});
  } catch (const data::AmbiguousRowsError& error) {
    Fail("{}; give {}:lod= with the number of rows in each sequence, such as 1,1,1", error.what(),
         error.input());
  }
}

train::RunRecord OpenRecord(const ModelSource& source, const Settings& settings, Trainer& trainer) {
  const train::RunFolder folder({.path = FLAGS_out,
                                 .source = {source.files.program, source.weights_path},
                                 .resume = FLAGS_resume});
  const auto check_notes = [settings,
                            file = folder.checkpoint().string()](const Settings& earlier) {
    RequireResumable(earlier, settings);
    if (!HaveSameData(earlier, settings))
      Warn(file + ": the checksum of the data is not that of the earlier run");
  };
  return {folder,
          trainer,
          {.checkpoint_every = FLAGS_checkpoint_every,
           .title = FLAGS_loss,
           .notes = settings,
           .check_notes = check_notes}};
}

Trainer MakeTrainer(const ModelSource& source, Scope weights, const train::Objective& objective,
                    const ModelOptions& options) {
  if (FLAGS_random_weights) FillAbsentWeights(source.program, weights, TrainingValueOptions());
  Trainer trainer(objective.main, objective.startup, objective.loss,
                  {options.place, weights, options.execution});
  for (const VarDesc& var : source.program.Weights()) {
    if (trainer.scope().Find(var.name) != nullptr) continue;
    Fail(
        "{} lacks the weight \"{}\", which --startup=FILE, --params=FILE, NAME=FILE.npy or "
        "--random_weights can supply",
        source.weights_path.string(), var.name);
  }
  return trainer;
}

// The steps of one rank.
class Steps {
 public:
  Steps(Trainer& trainer, data::DataSet& data, const Ranks& ranks)
      : trainer_(trainer), data_(data), ranks_(ranks) {}

  int64_t planned() const { return (Dim(data_.steps_per_epoch()) * FLAGS_epochs).value(); }
  int64_t samples() const { return samples_; }  // that this rank has computed

  // Takes a step, and returns its loss once all the ranks have it. Returns null after the last.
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
  data::DataSet& data_;
  const Ranks& ranks_;
  int64_t samples_ = 0;
  bool stopped_ = false;
};

// A step that gives NaN or infinity fails on every rank. This rank then waits for the time of a few
// steps, because its exit would end rank 0, which must first find the cause and save a checkpoint.
void RunOtherRank(Steps& steps) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  try {
    while (steps.Next()) start = Clock::now();
  } catch (const Error&) {
    std::this_thread::sleep_for(5 * (Clock::now() - start));
    throw;
  }
}

void RunRootRank(Steps& steps, const Trainer& trainer, train::RunRecord& record) {
  Progress progress({.unit = "step",
                     .done = trainer.steps(),
                     .total = steps.planned(),
                     .stream = FLAGS_json ? stderr : stdout,
                     .only_on_terminal = FLAGS_json});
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
  return train::HasOptimizer(model) ? std::vector{FLAGS_loss} : model.Outputs();
}

std::string Describe(const TrainReport& report) {
  std::string text = report.steps < report.planned_steps
                         ? fmt::format("Stopped after step {} of {}; --resume continues from there",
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

std::string TrainOnRank(const Ranks& ranks, Arguments arguments) {
  ranks.RequireSame("--resume", FLAGS_resume ? "true" : "false");
  const Settings earlier = FLAGS_resume && !FLAGS_out.empty()
                               ? ResumeSettings(ranks, train::RunFolder::CheckpointIn(FLAGS_out))
                               : Settings{};
  if (FLAGS_resume && FLAGS_loss.empty() && !FLAGS_out.empty())
    Fail("{} has no run to resume, and a new one needs --loss=L", FLAGS_out);
  if (FLAGS_loss.empty() || FLAGS_out.empty()) Fail("train needs --loss=L and --out=DIR");
  if (FLAGS_epochs == 0) Fail("--epochs is 0, expected at least 1");
  ModelSource source = OpenModel(arguments, FLAGS_params, InfoFile::kRead);
  RequireSupported(source, OpsFromFlags());
  if (!FLAGS_ops.empty()) DeclareIntermediates(source.program, OpsFromFlags());
  ModelOptions options = OptionsFromFlags(source.program);
  ranks.Assign(options);
  Scope weights = LoadPresentWeights(source);
  if (earlier.empty()) ChooseDefaults(/*pretrained=*/!weights.Names().empty());
  const std::vector<VarDesc> declared = train::TrainingInputs(source.program, FLAGS_loss);
  const std::vector inputs = CompleteInputs(source.arguments, InputsIn(earlier), declared);
  Feeds feeds = ReadTrainingData(inputs, declared, source.program);

  // Everything is validated before any step is taken or any file is written.
  const train::Objective objective =
      train::BuildObjective(source.program, feeds, ObjectiveOptionsFromFlags(source.program));
  const std::vector<std::string> outputs = OutputsToExport(source.program, options);
  const Program model = ForInference(source.program, outputs);
  data::DataSet data = MakeDataSet(feeds);
  const Settings settings = CurrentSettings(data, inputs);
  ranks.RequireSame("the data or a flag", DescribeShared(settings));
  Trainer trainer = MakeTrainer(source, std::move(weights), objective, options);
  Steps steps(trainer, data, ranks);
  if (!ranks.is_root()) {
    if (FLAGS_resume) trainer.Restore(trainer.Snapshot());
    CatchStopRequests();
    RunOtherRank(steps);
    ranks.Gather(steps.samples());
    LogWarnings(/*max_count=*/0);  // Rank 0 prints the same warnings.
    return "";
  }

  train::RunRecord record = OpenRecord(source, settings, trainer);
  const train::RunFolder& folder = record.folder();
  if (!ranks.is_alone()) SaveProgram(trainer.program(), folder.distributed_program());
  CatchStopRequests();
  RunRootRank(steps, trainer, record);
  const TrainReport report{
      .steps = trainer.steps(),
      .planned_steps = steps.planned(),
      .first_loss = record.log().first(),
      .final_loss = record.log().last(),
      .saved = {folder.program(), folder.weights()},
      .checkpoint = folder.checkpoint(),
      .log = folder.log(),
      .curve = folder.curve(),
      .not_in_paddle = Export(model, outputs, trainer.scope(), folder.prefix()),
      .samples_by_rank = ranks.Gather(steps.samples())};
  folder.CopyCompanionFiles();
  return FLAGS_json ? ToJson(report) : Describe(report);
}

std::string Train(Arguments arguments) {
  const Ranks ranks;
  return ranks.Do([&] { return TrainOnRank(ranks, arguments); });
}

}  // namespace

Command TrainCommand() {
  return {.name = "train",
          .usage = "MODEL INPUT... --loss=L --out=DIR",
          .summary = "Trains or fine-tunes a model, and exports the result.",
          .details = R"(
Each INPUT is a whole data set, given as for `skiff run`. Batches are cut along the first axis, or by
sequence where there is a LoD. Ctrl-C ends the run with a checkpoint, which --resume continues from.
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
                    {"seed=N", "the seed of the sample order and of all other randomness"},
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
