#include "skiff/train/fine_tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "executor/data/files.h"
#include "executor/data/text.h"
#include "executor/tasks/side_inputs.h"
#include "executor/train/freezing.h"
#include "executor/tune/epochs.h"
#include "executor/tune/head.h"
#include "executor/tune/history.h"
#include "executor/tune/source.h"
#include "skiff/export.h"
#include "skiff/layers.h"
#include "skiff/train/objective.h"

namespace skiff::train {
namespace {

constexpr int64_t kWarmupSteps = 10;
// A head with new classes has far to go.
constexpr float kNewHeadRateFactor = 30;
// Stored checkpoints have this name.
constexpr const char* kCourseNote = "the course of the run";

std::unique_ptr<TuningTask> MakeTask(const TaskSetup& setup) {
  switch (setup.source.config.task) {
    case tasks::Task::kMask: return MakeMaskTask(setup);
    case tasks::Task::kText: return MakeTextTask(setup);
    case tasks::Task::kTextBoxes: return MakeTextBoxesTask(setup);
    default: return MakeClassesTask(setup);
  }
}

// One of each ten. It is never the first, and its place varies, in case the rows follow a cycle.
bool IsHeldOut(size_t index) { return index % 10 == 1 + index / 10 * 7 % 9; }

// FNV-1a, which unlike std::hash is the same everywhere.
void AddToHash(std::string_view text, uint64_t& hash) {
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
}

}  // namespace

struct FineTuner::State {
  State(const std::filesystem::path& model, FineTuneOptions given)
      : options(std::move(given)), source(Source::Load(model, options, plan.remarks)) {
    ReadData();
    AdaptHead();
    MakePlan();
    BuildPrograms();
  }

  void ReadData() {
    Require(!options.data.empty(),
            "FineTuneOptions::data is needed: a label file, or a folder of classes");
    for (const std::filesystem::path& path : {options.data, options.val}) {
      std::error_code ignored;
      Require(
          source.configured.config.task == tasks::Task::kClasses || !is_directory(path, ignored),
          "{} is a folder, but only a classifier learns from one. Name a label file",
          path.string());
    }
    training = ReadExamples(options.data);
    const size_t given = training.size();
    if (!options.val.empty())
      std::ranges::move(ReadExamples(options.val), std::back_inserter(training));
    CheckEach(training, options.model.execution.threads,
              [](Example& example) { example.size = example.Read().size(); });
    int64_t weights = 0;
    for (const std::string& name : source.weights.Names())
      weights += source.weights.Get(name).numel();
    task = MakeTask(
        {source.configured, source.classes, weights, training, given, options, plan.remarks});

    std::vector<Example> all = std::exchange(training, {});
    const bool has_classes = source.configured.config.task == tasks::Task::kClasses;
    std::map<std::string, size_t> counts;  // of the pictures so far, by class
    for (size_t i = 0; i < all.size(); ++i) {
      const bool is_held_out =
          options.val.empty() ? IsHeldOut(counts[has_classes ? all[i].label : ""]++) : i >= given;
      const std::string row =
          Format("{} {} {}\n", all[i].size.width, all[i].size.height, all[i].label);
      AddToHash(row, plan.checksum);
      if (is_held_out) AddToHash(row, validation_checksum);
      (is_held_out ? validation : training).push_back(std::move(all[i]));
    }
    Require(!validation.empty(), "{} has too few pictures to leave any for validation",
            options.data.string());
  }

  void AdaptHead() {
    if (task->classes == task->old_classes) return;
    std::vector<std::string> head =
        ReplaceHead(source.program, source.weights, task->old_classes, task->classes);
    const std::set known(task->old_classes.begin(), task->old_classes.end());
    const int64_t kept = std::ranges::count_if(
        task->classes, [&](const std::string& name) { return known.contains(name); });
    plan.remarks.push_back(
        Format("It gets a new head for {} classes, {} of which keep their weights.",
               task->classes.size(), kept));
    if (kept < std::ssize(task->classes)) new_head = std::move(head);
  }

  void MakePlan() {
    const TuningTask::Traits traits = task->traits();
    plan.pictures = std::ssize(training);
    plan.validation_pictures = std::ssize(validation);
    plan.batch_size = options.batch_size.value_or(traits.batch_size);
    Require(plan.batch_size >= 1 && plan.batch_size <= INT32_MAX,
            "FineTuneOptions::batch_size is {}, expected at least 1", plan.batch_size);
    steps_per_epoch = (plan.pictures - 1) / plan.batch_size + 1;
    plan.epochs = options.epochs.value_or(
        std::clamp<int64_t>((traits.steps - 1) / steps_per_epoch + 1, 2, 100));
    Require(plan.epochs >= 1, "FineTuneOptions::epochs is {}, expected at least 1", plan.epochs);
    plan.steps = (Dim(steps_per_epoch) * plan.epochs).value();
    plan.rate = options.rate.value_or(traits.rate);
    Require(plan.rate >= 0 && std::isfinite(plan.rate),
            "FineTuneOptions::rate is {}, expected at least 0", plan.rate);
    plan.loss = traits.loss;
    plan.metric = traits.metric;
    plan.remarks.insert(plan.remarks.begin(),
                        Format("The model is {}. The loss is {}.", traits.model, traits.loss));
    plan.remarks.push_back(Format("It learns from {} for {}, in batches of {}, at a rate of {}.",
                                  Count(plan.pictures, "picture"), Count(plan.epochs, "epoch"),
                                  plan.batch_size, plan.rate));
    plan.remarks.push_back(Format("Its {} is measured on {}{}.", plan.metric,
                                  Count(plan.validation_pictures, "other picture"),
                                  options.val.empty() ? ", which it holds out from the data" : ""));
  }

  // The rate does not depend on the number of epochs, so that a run can be continued for more.
  Optimizer OptimizerAt(float rate) const {
    const float half_life = std::max(2 * static_cast<float>(steps_per_epoch), 100.0F);
    const LearningRate schedule =
        LinearWarmup(LearningRate([=](const Variable& step) {
                       return rate / (1 + layers::Square(step / half_life));
                     }),
                     kWarmupSteps);
    return options.optimizer ? options.optimizer(schedule) : Adam(schedule);
  }

  void BuildPrograms() {
    objective.main = ForTraining(source.program);
    ApplyFreezing(objective.main, options.freeze, options.unfreeze, /*warns=*/true);
    for (const std::string& name : new_head) Unfreeze(objective.main, name);
    const OpRegistry* ops = options.model.execution.ops;
    Builder net(objective.main, objective.startup, ops != nullptr ? *ops : BuiltinOps());
    const Variable loss =
        layers::Mean(task->AppendLosses(net.Var(source.program.Outputs().front())));
    objective.loss = loss;
    std::vector<ParameterGradient> body, head;
    for (const ParameterGradient& pair : AppendBackward(loss))
      (std::ranges::count(new_head, pair.parameter.name()) > 0 ? head : body).push_back(pair);
    Require(!body.empty() || !head.empty(),
            "there is nothing to train, since every weight is frozen");
    OptimizerAt(plan.rate).Apply(body);
    OptimizerAt(plan.rate * kNewHeadRateFactor).Apply(head);
  }

  Scope ModelWeightsIn(const Trainer& trainer) const {
    Scope weights;
    for (const VarDesc& var : source.program.Weights())
      weights.Set(var.name, trainer.scope().Get(var.name).ToHost());
    return weights;
  }

  // Each rank takes a share of the pictures.
  Validation Validate(const Scope& weights) const {
    tasks::ConfiguredModel tuned{Model(source.program, weights, ForValidation(options.model)),
                                 source.configured.config};
    tuned.config.labels.names = task->labels;
    Group* group = options.model.execution.group;
    const auto count = std::ssize(validation);
    const auto [first, end] =
        group != nullptr ? group->ShareOf(count) : std::pair(int64_t{0}, count);
    std::mutex mutex;
    Tally total(task->traits().tally_size);
    const std::span share = std::span(validation).subspan(first, end - first);
    ForEachIndex(share.size(), options.model.execution.threads, [&](size_t i) {
      const Tally tally = Within(share[i].Where(), [&] {
        const tasks::Sample sample = tuned.Preprocess(share[i].Read());
        const std::vector<LoDTensor> outputs =
            tuned.model.Run(MakeFeeds(tuned.model, tuned.config, sample));
        return task->Judge(share[i], tuned.Decode(outputs, sample.geometry));
      });
      const std::scoped_lock lock(mutex);
      std::ranges::transform(tally, total, total.begin(), std::plus());
    });
    if (group != nullptr) group->AllReduceSum({total.data(), std::ssize(total), DType::kInt64});
    return task->Summarize(total);
  }

  // What decides the samples of a step, and the meaning of the weights and of the scores.
  std::string Course() const {
    uint64_t classes = 0;
    for (const std::string& name : task->classes) AddToHash(name + '\n', classes);
    return Format(
        "{}, batches of {}, the seed {}, {}, classes with the checksum {:x}, and validation data "
        "with the checksum {:x}",
        Count(plan.pictures, "picture"), plan.batch_size, options.model.execution.seed,
        options.shuffle ? "shuffling" : "no shuffling", classes, validation_checksum);
  }

  RunRecord OpenRecord(const FineTuneRun& run, Trainer& trainer, History& history) const {
    RunRecordOptions record = run.record;
    record.title = "loss";
    record.notes[kCourseNote] = Course();
    record.on_save = [&history](Checkpoint& checkpoint) { history.SaveInto(checkpoint); };
    record.on_load = [&, course = Course()](Checkpoint& checkpoint) {
      history.TakeFrom(checkpoint);
      Require(checkpoint.notes[kCourseNote] == course, "that run had {}, but this one has {}",
              checkpoint.notes[kCourseNote], course);
    };
    record.metric = [this, &history] {
      Metric metric{plan.metric};
      for (const Validation& one : history.validations())
        metric.points.emplace_back(one.epoch * steps_per_epoch, one.score);
      return metric;
    };
    const RunFolder folder({run.out, source.files, run.resume});
    for (const auto& [name, text] : CompanionFiles(history)) {
      Require(exists(folder.checkpoint()) || !exists(run.out / name),
              "the result would replace {}; give RunFolderOptions::path another folder",
              (run.out / name).string());
    }
    return {folder, trainer, record};
  }

  // What the export has beside the model, by name.
  std::map<std::string, std::string> CompanionFiles(const History& history) const {
    const ConfigFile config = Relabel(source.config_file, task->labels);
    std::map<std::string, std::string> files = {{config.name, config.text},
                                                {"validation.csv", history.ToCsv()}};
    if (source.configured.config.task != tasks::Task::kText) return files;
    const Strings& all = task->labels;
    files["alphabet.txt"] =
        Join(Strings(all.begin(), all.end() - (all.back() == " " ? 1 : 0)), "\n") + '\n';
    return files;
  }

  // The program comes last, so that it never stands without its labels.
  std::vector<std::string> ExportBest(const RunFolder& folder, const History& history) const {
    for (const auto& [name, text] : CompanionFiles(history))
      WriteFile(folder.program().replace_filename(name), text);
    return Export(source.program, source.program.Outputs(), history.best_weights(),
                  folder.prefix());
  }

  FineTuneOptions options;
  Plan plan;
  Source source;
  std::vector<Example> training, validation;
  std::unique_ptr<TuningTask> task;
  std::vector<std::string> new_head;  // its weights, if it has classes that are new
  int64_t steps_per_epoch = 0;
  uint64_t validation_checksum = 0;
  Objective objective;
};

FineTuner::FineTuner(const std::filesystem::path& model, FineTuneOptions options)
    : state_(tasks::WithOpenCv(
          [&] { return std::make_unique<const State>(model, std::move(options)); })) {}

FineTuner::FineTuner(FineTuner&&) noexcept = default;
FineTuner& FineTuner::operator=(FineTuner&&) noexcept = default;
FineTuner::~FineTuner() = default;

const Plan& FineTuner::plan() const { return state_->plan; }

FineTuneResult FineTuner::Run(const FineTuneRun& run) const {
  const State& s = *state_;
  const Options& execution = s.options.model.execution;
  Require(!run.out.empty(), "RunFolderOptions::path is needed: a folder for the result");
  Trainer trainer(s.objective.main, s.objective.startup, s.objective.loss,
                  {s.options.model.place, s.source.weights, execution});
  History history(/*has_new_classes=*/!s.new_head.empty());
  std::optional<RunRecord> record;
  if (execution.group == nullptr || execution.group->rank() == 0) {
    record.emplace(s.OpenRecord(run, trainer, history));
    if (run.on_start) run.on_start(trainer.steps());
  } else if (run.resume) {
    trainer.Restore(trainer.Snapshot());
  }

  const auto validate = [&] {
    const Scope weights = s.ModelWeightsIn(trainer);
    Validation validation = s.Validate(weights);
    if (!record) return;
    validation.epoch = trainer.steps() / s.steps_per_epoch;
    history.Add(validation, weights);
    if (run.on_validation) run.on_validation(validation);
  };
  const auto after_step = [&](double loss) {
    if (record && run.on_step) run.on_step(trainer.steps(), loss);
    if (trainer.steps() % s.steps_per_epoch == 0) validate();
  };
  if (trainer.steps() == 0) validate();
  const Batches batches =
      BatchesOf(*s.task, s.training,
                {s.plan.batch_size, execution.seed, s.options.shuffle, s.options.augment});
  const LoopResult loop = RunSteps(
      trainer, batches,
      {s.plan.steps, execution.group, record ? &*record : nullptr, after_step, run.should_stop});
  if (!record) return {trainer.steps(), loop};
  return {trainer.steps(),
          loop,
          history.validations(),
          history.best(),
          record->log().first(),
          record->log().last(),
          s.ExportBest(record->folder(), history)};
}

}  // namespace skiff::train
