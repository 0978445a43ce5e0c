#include "executor/tune/source.h"

#include "executor/data/files.h"
#include "executor/tune/head.h"
#include "skiff/export.h"

namespace skiff::train {
namespace {

int64_t CountClasses(Program program) {
  const std::string output = program.Outputs().front();
  Program startup;
  Builder net(program, startup);
  const auto [logits, axis] = LogitsBehind(net.Var(output));
  const std::optional<TensorMeta>& meta = logits.meta();
  const Dim classes = meta ? meta->shape.at(axis) : Dim();
  if (!classes.known())
    Fail(ErrorKind::kUnsupported, "the model does not declare its number of classes");
  return classes.value();
}

// A recogniser that comes with no alphabet may be given its own.
tasks::ConfiguredModel Configure(const std::filesystem::path& path, const Model& model,
                                 const tasks::TaskConfig& config,
                                 const std::filesystem::path& labels) {
  try {
    return tasks::ConfiguredModel::WithLabels(path, model, config, "");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound || labels.empty()) throw;
    return tasks::ConfiguredModel::WithLabels(path, model, config, labels);
  }
}

}  // namespace

Source Source::Load(const std::filesystem::path& path, const FineTuneOptions& options,
                    Strings& remarks) {
  Require(options.config.empty() || !options.preprocessing,
          "give either PredictorOptions::config or Preprocessing::task");
  const ModelFiles files = FindModel(path);
  Program program = LoadProgram(files.program);
  Require(!program.Outputs().empty() && program.Inputs().size() == 1,
          "the model has {} inputs, but one that learns from pictures takes the picture alone. A "
          "detector of objects cannot be fine-tuned",
          program.Inputs().size());
  const Scope weights = options.weights ? *options.weights : LoadWeights(program, files.weights);
  // A model that was written by hand has neither feed nor fetch operators.
  SetFeedsAndFetches(program, {program.Inputs().front().name}, program.Outputs());
  const Model model(program, weights, ForValidation(options.model));

  const std::filesystem::path file =
      options.config.empty() && !options.preprocessing ? tasks::FindConfig(path) : options.config;
  const ConfigFile config_file =
      file.empty() ? DescribeModel(model, options.preprocessing, remarks.emplace_back())
                   : ConfigFile{file.filename(), Join(ReadLines(file), "\n")};
  const tasks::TaskConfig config =
      tasks::ParseConfig(config_file.text, file.empty() ? config_file.name : file.string());
  if (config.task == tasks::Task::kBoxes)
    Fail(ErrorKind::kUnsupported, "a detector of objects cannot be fine-tuned");
  const int64_t classes = config.task == tasks::Task::kTextBoxes ? 1 : CountClasses(program);
  return {files,  program, weights, config_file, Configure(path, model, config, options.labels),
          classes};
}

ModelOptions ForValidation(ModelOptions options) {
  options.execution.group = nullptr;
  options.execution.threads = 1;
  options.execution.device_outputs = false;
  return options;
}

}  // namespace skiff::train
