#include <optional>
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
#include "train/common.h"
#include "train/pictures.h"
#include "train/ranks.h"
#include "train/settings.h"

namespace skiff::cli {
namespace {

ValueOptions TrainingValueOptions() {
  ValueOptions options = ValueOptionsFromFlags();
  options.limit.for_training = true;
  return options;
}

train::ObjectiveOptions ObjectiveOptionsFromFlags(const Program& model) {
  train::ObjectiveOptions options{.loss = FLAGS_loss, .ops = &OpsFromFlags()};
  if (!FLAGS_startup.empty()) options.startup = LoadStartup(FLAGS_startup, model);
  if (train::HasOptimizer(model)) {
    Require(!IsGiven("lr") || !train::ConstantRates(model).empty(),
            "the program holds its own optimiser and computes its rate, so --lr cannot apply");
    for (const char* flag : {"optimizer", "weight_decay", "clip_norm", "freeze", "unfreeze"}) {
      Require(!IsGiven(flag),
              "the program holds its own optimiser, and is run as it is, so --{} cannot apply",
              flag);
    }
    return options;
  }
  options.optimizer = OptimizerFromFlags(NonNegativeFloat("lr", FLAGS_lr));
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
  return {folder, trainer, RecordOptionsFor(settings)};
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

// A warm-up of Paddle 2 leaves a rate of 0 in the program, as its schedule stays behind in Python.
void RequireRate(const Program& model, const Trainer& trainer) {
  for (const VarDesc& var : train::ConstantRates(model)) {
    const LoDTensor rate = trainer.scope().Get(var.name).Cast(DType::kFloat64);
    Require(std::ranges::count(rate.data<double>(), 0) == 0,
            "the program's learning rate \"{}\" is 0, so it would not train; give --lr", var.name);
  }
}

void SetRate(const Program& model, float rate, Trainer& trainer) {
  Checkpoint state = trainer.Snapshot();
  for (const VarDesc& var : train::ConstantRates(model)) {
    const LoDTensor& old = trainer.scope().Get(var.name);
    state.variables.Set(
        var.name, LoDTensor::From(old.dims(), std::vector(old.numel(), rate)).Cast(old.dtype()));
  }
  trainer.Restore(state);
}

// The variables that the exported model computes.
std::vector<std::string> OutputsToExport(const Program& model, const ModelOptions& options) {
  if (!options.fetches.empty()) return options.fetches;
  return train::HasOptimizer(model) ? std::vector{FLAGS_loss} : model.Outputs();
}

TrainReport TrainOnArrays(const Ranks& ranks, Arguments arguments, const Settings& earlier) {
  if (FLAGS_resume && FLAGS_loss.empty() && !FLAGS_out.empty())
    Fail("{} has no run to resume, and a new one needs --loss=L or --data=PATH", FLAGS_out);
  if (FLAGS_loss.empty() || FLAGS_out.empty())
    Fail("train needs --loss=L and --out=DIR, or for pictures, --data=PATH and --out=DIR");
  for (const char* flag :
       {"val", "augment", "labels", "alphabet", "config", "task", "size", "mean", "std", "order"})
    Require(!IsGiven(flag), "--{} needs --data", flag);
  if (FLAGS_epochs == 0) Fail("--epochs is 0, expected at least 1");
  ModelSource source = OpenModel(arguments, FLAGS_params, InfoFile::kRead);
  RequireSupported(source, OpsFromFlags());
  if (!FLAGS_ops.empty()) DeclareIntermediates(source.program, OpsFromFlags());
  ModelOptions options = OptionsFromFlags(source.program);
  ranks.Assign(options);
  Scope weights = LoadPresentWeights(source);
  // docs/training.md has the measurement that this rate is based on.
  if (earlier.empty() && !weights.Names().empty()) SetFlagDefault("lr", "0.00001");
  const std::vector<VarDesc> declared = train::TrainingInputs(source.program, FLAGS_loss);
  const std::vector inputs = CompleteInputs(source.arguments, InputsIn(earlier), declared);
  Feeds feeds = ReadTrainingData(inputs, declared, source.program);

  // Everything is validated before any step is taken or any file is written.
  const train::Objective objective =
      train::BuildObjective(source.program, feeds, ObjectiveOptionsFromFlags(source.program));
  const std::vector<std::string> outputs = OutputsToExport(source.program, options);
  const Program model = ForInference(source.program, outputs);
  data::DataSet data = MakeDataSet(feeds);
  const Settings settings = CurrentSettings(data.samples(), data.checksum(), inputs);
  ranks.RequireSame("the data or a flag", DescribeShared(settings));
  Trainer trainer = MakeTrainer(source, std::move(weights), objective, options);
  const bool sets_rate = train::HasOptimizer(source.program) && IsGiven("lr");
  if (!sets_rate && earlier.empty()) RequireRate(source.program, trainer);
  std::optional<train::RunRecord> record;
  if (ranks.is_root()) {
    record.emplace(OpenRecord(source, settings, trainer));
    if (!ranks.is_alone()) SaveProgram(trainer.program(), record->folder().distributed_program());
  } else if (FLAGS_resume) {
    trainer.Restore(trainer.Snapshot());
  }
  if (sets_rate) SetRate(source.program, NonNegativeFloat("lr", FLAGS_lr), trainer);

  TrainReport report{.planned_steps = (Dim(data.steps_per_epoch()) * FLAGS_epochs).value()};
  Progress progress(StepProgress(trainer.steps(), report.planned_steps));
  const train::Batches batches{
      [&](int64_t step) { return data.BatchSize(step); },
      [&](int64_t step, int64_t first, int64_t end) { return data.Batch(step, first, end); }};
  const auto show = [&](double loss) {
    if (record) progress.Step(loss);
  };
  report.loop = RunSteps(trainer, batches,
                         {report.planned_steps, options.execution.group,
                          record ? &*record : nullptr, show, CatchStopRequests()});
  if (!record) return report;
  report.steps = trainer.steps();
  report.first_loss = record->log().first();
  report.final_loss = record->log().last();
  report.not_in_paddle = Export(model, outputs, trainer.scope(), record->folder().prefix());
  record->folder().CopyCompanionFiles();
  return report;
}

std::string TrainOnRank(const Ranks& ranks, Arguments arguments) {
  ranks.RequireSame("--resume", FLAGS_resume ? "true" : "false");
  const Settings earlier = FLAGS_resume && !FLAGS_out.empty()
                               ? ResumeSettings(ranks, train::RunFolder::CheckpointIn(FLAGS_out))
                               : Settings{};
  if (earlier.empty() && FLAGS_optimizer == "adamw") SetFlagDefault("weight_decay", "0.01");
  TrainReport report =
      (FLAGS_data.empty() ? TrainOnArrays : TrainOnPictures)(ranks, arguments, earlier);
  if (!ranks.is_root()) {
    LogWarnings(/*max_count=*/0);  // Rank 0 prints the same warnings.
    return "";
  }
  const train::RunFiles files(FLAGS_out);
  report.saved = {files.program(), files.weights()};
  report.checkpoint = files.checkpoint();
  report.log = files.log();
  report.curve = files.curve();
  return FLAGS_json ? ToJson(report) : Describe(report);
}

std::string Train(Arguments arguments) {
  const Ranks ranks;
  return ranks.Do([&] { return TrainOnRank(ranks, arguments); });
}

}  // namespace

Command TrainCommand() {
  return {.name = "train",
          .usage = "MODEL (--data=PATH [--val=PATH] | INPUT... --loss=L) --out=DIR",
          .summary = "Trains or fine-tunes a model, and exports the result.",
          .details = R"(
With --data, it fine-tunes a classifier, a segmenter, a text detector or a recogniser on pictures, and
chooses the loss, and unless they are given, --epochs, --batch_size and --lr.
Otherwise each INPUT is a whole data set, given as for `skiff run`. Batches are cut along the first axis, or by
sequence where there is a LoD. Ctrl-C ends the run with a checkpoint, which --resume continues from.
Under `mpirun -n N`, the ranks share each batch.
)",
          .example = "skiff train ppocr_v4_rec --data=train.txt --val=val.txt --out=tuned",
          .flags = {{"data=PATH"},
                    {"val=PATH"},
                    {"labels=FILE", "with --data: the names of the classes, one on each line"},
                    {"alphabet=FILE", "with --data: another alphabet for a recogniser"},
                    {"augment"},
                    {"config=FILE"},
                    {"task=TASK"},
                    {"size=WxH"},
                    {"mean=A,B,C"},
                    {"std=A,B,C"},
                    {"order=ORDER"},
                    {"loss=L"},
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
