#include "train/pictures.h"

#include <cstdio>
#include <memory>

#include "flags.h"
#include "framework/check.h"
#include "loading.h"
#include "logging.h"
#include "pictures/task_flags.h"
#include "random.h"
#include "text.h"
#include "train/common.h"

namespace skiff::cli {
namespace {

train::FineTuneOptions FineTuneOptionsFromFlags(const ModelSource& source, bool resumes) {
  const tasks::PredictorOptions predictor = PredictorOptionsFromFlags();
  train::FineTuneOptions options{.data = FLAGS_data,
                                 .val = FLAGS_val,
                                 .labels = predictor.labels,
                                 .config = predictor.config,
                                 .preprocessing = predictor.preprocessing,
                                 .optimizer = OptimizerFromFlags,
                                 .freeze = ParsePatterns(FLAGS_freeze),
                                 .unfreeze = ParsePatterns(FLAGS_unfreeze),
                                 .augment = FLAGS_augment,
                                 .shuffle = FLAGS_shuffle,
                                 .model = predictor.model,
                                 .weights = LoadPresentWeights(source)};
  if (FLAGS_random_weights)
    FillAbsentWeights(source.program, *options.weights, ValueOptionsFromFlags());
  if (resumes || IsGiven("epochs")) options.epochs = FLAGS_epochs;
  if (resumes || IsGiven("batch_size")) options.batch_size = FLAGS_batch_size;
  if (resumes || IsGiven("lr")) options.rate = NonNegativeFloat("lr", FLAGS_lr);
  return options;
}

train::FineTuner MakeTuner(const Ranks& ranks, const ModelSource& source,
                           const train::FineTuneOptions& options) try {
  return {source.files.program, options};
} catch (const train::DataError& error) {
  for (const std::string& problem : error.problems()) {
    if (ranks.is_root()) std::fputs((WithFlagNames(problem) + '\n').c_str(), stderr);
  }
  Fail("{} cannot be used, so nothing was trained", Count(std::ssize(error.problems()), "picture"));
}

// A write that fails does not stop the run.
void Remark(const std::string& text) {
  std::FILE* stream = FLAGS_json ? stderr : stdout;
  std::fputs((Printable(text) + '\n').c_str(), stream);
  std::fflush(stream);
}

}  // namespace

TrainReport TrainOnPictures(const Ranks& ranks, Arguments arguments, const Settings& earlier) {
  Require(!FLAGS_out.empty(), "train needs --out=DIR");
  for (const char* flag : {"loss", "fetch"})
    Require(FlagValue(flag).empty(), "--{} cannot apply with --data", flag);
  const ModelSource source = OpenModelFromFlags(arguments);
  Require(source.arguments.empty(), "with --data, train takes no INPUT");
  train::FineTuneOptions options = FineTuneOptionsFromFlags(source, /*resumes=*/!earlier.empty());
  ranks.Assign(options.model);
  const train::FineTuner tuner = MakeTuner(ranks, source, options);

  const train::Plan& plan = tuner.plan();
  SetFlagDefault("epochs", std::to_string(plan.epochs));
  SetFlagDefault("batch_size", std::to_string(plan.batch_size));
  SetFlagDefault("lr", fmt::format("{}", plan.rate));
  const Settings settings = CurrentSettings(plan.pictures, plan.checksum, {});
  ranks.RequireSame("the data or a flag", DescribeShared(settings));

  std::unique_ptr<Progress> progress;
  const auto on_start = [&](int64_t steps) {
    LogWarnings();
    for (const std::string& remark : plan.remarks) Remark(remark);
    progress = std::make_unique<Progress>(StepProgress(steps, plan.steps));
  };
  const auto on_step = [&](int64_t /*steps*/, double loss) { progress->Step(loss); };
  const auto on_validation = [&](const train::Validation& validation) {
    progress->Hide();
    Remark(fmt::format(
        "{}: {} {}",
        validation.epoch == 0 ? "before training" : fmt::format("epoch {}", validation.epoch),
        plan.metric, Describe(validation)));
  };
  const train::FineTuneResult result =
      tuner.Run({FLAGS_out, FLAGS_resume, RecordOptionsFor(settings), on_start, on_step,
                 on_validation, CatchStopRequests()});
  if (!ranks.is_root()) return {};
  return {.steps = result.steps,
          .planned_steps = plan.steps,
          .first_loss = result.first_loss,
          .final_loss = result.final_loss,
          .not_in_paddle = result.not_in_paddle,
          .loop = result.loop,
          .validation = {{plan.metric, result.validations.front(), result.best}}};
}

}  // namespace skiff::cli
