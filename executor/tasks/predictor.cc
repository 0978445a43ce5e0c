#include "skiff/tasks/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "executor/tasks/configured_model.h"
#include "executor/tasks/side_inputs.h"

namespace skiff::tasks {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailUndescribed(const fs::path& model) {
  Fail(ErrorKind::kNotFound,
       "{} has no inference.yml, infer_cfg.yml, deploy.yaml or model.yml. Name such a file with "
       "PredictorOptions::config, or describe the model with PredictorOptions::preprocessing",
       FolderOf(model).string());
}

// Null if the options describe the model, or if it may be one of PP-OCR's older recognisers, which
// come with an alphabet alone.
std::optional<TaskConfig> ConfigFromFile(const fs::path& model, const PredictorOptions& options) {
  Require(options.config.empty() || !options.preprocessing,
          "give either PredictorOptions::config or Preprocessing::task");
  if (options.preprocessing) return std::nullopt;
  const fs::path file = options.config.empty() ? FindConfig(model) : options.config;
  if (!file.empty()) return ReadConfig(file);
  if (options.labels.empty() && TextFilesIn(FolderOf(model)).empty()) FailUndescribed(model);
  return std::nullopt;
}

TaskConfig ConfigWithoutFile(const fs::path& path, const Model& model,
                             const PredictorOptions& options) {
  if (options.preprocessing) return MakeConfig(*options.preprocessing, model);
  const int64_t height = ImageInput(model).dims[2];
  const bool is_recognizer =
      model.outputs().front().dims.size() == 3 && (height == 32 || height == 48);
  if (!is_recognizer) FailUndescribed(path);
  return MakeConfig({.task = Task::kText}, model);
}

void ApplyLimits(TaskConfig& config, const PredictorOptions& options) {
  if (options.top_k) {
    Require(*options.top_k >= 1, "PredictorOptions::top_k is {}, expected at least 1",
            *options.top_k);
    config.top_k = *options.top_k;
  }
  if (options.threshold) {
    Require(std::isfinite(*options.threshold), "PredictorOptions::threshold is {}",
            *options.threshold);
    config.threshold = config.db.box_threshold = *options.threshold;
  }
}

}  // namespace

struct Predictor::State : ConfiguredModel {};

Predictor::Predictor(const fs::path& model, const PredictorOptions& options) {
  // The file comes first, so that nobody fetches weights for a model whose steps are refused.
  const std::optional<TaskConfig> from_file = ConfigFromFile(model, options);
  ModelOptions on_host = options.model;
  on_host.execution.device_outputs = false;
  const Model loaded = options.load(model, on_host);
  Require(!loaded.outputs().empty(), "{} has no output", model.string());
  const TaskConfig config = from_file ? *from_file : ConfigWithoutFile(model, loaded, options);
  ConfiguredModel configured = ConfiguredModel::WithLabels(model, loaded, config, options.labels);
  ApplyLimits(configured.config, options);
  state_ = std::make_shared<const State>(State{std::move(configured)});
}

Result Predictor::Predict(const LoDTensor& picture, const RunOptions& options) const {
  const Input input = Prepare(picture);
  return input.decode(state_->model.Run(input.feeds, options));
}

Predictor::Input Predictor::Prepare(const LoDTensor& picture) const {
  return WithOpenCv([&] {
    const Sample sample = state_->Preprocess(PictureMat(picture));
    return Input{MakeFeeds(state_->model, state_->config, sample),
                 [state = state_, geometry = sample.geometry](std::span<const LoDTensor> outputs) {
                   return WithOpenCv([&] { return state->Decode(outputs, geometry); });
                 }};
  });
}

Task Predictor::task() const { return state_->config.task; }

const Model& Predictor::model() const { return state_->model; }

const std::vector<std::string>& Predictor::labels() const { return state_->config.labels.names; }

}  // namespace skiff::tasks
