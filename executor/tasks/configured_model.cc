#include "executor/tasks/configured_model.h"

#include "executor/data/text.h"
#include "executor/tasks/ctc.h"
#include "executor/tasks/decoding.h"
#include "executor/tasks/side_inputs.h"

namespace skiff::tasks {
namespace {

namespace fs = std::filesystem;

void ChooseLabels(TaskConfig& config, const fs::path& path, const Model& model,
                  const fs::path& given) {
  Labels& labels = config.labels;
  if (config.task == Task::kText) {
    if (!given.empty()) labels = ReadAlphabet(given);
    if (labels.names.empty())
      labels = FindAlphabet(FolderOf(path), model, "PredictorOptions::labels");
    labels.names = FitAlphabet(labels, model);
    return;
  }
  const Dims& dims = model.outputs().front().dims;
  if (config.is_yes_or_no && dims.size() >= 2 && dims[1] >= 0 && dims[1] != 2)
    Fail(ErrorKind::kUnsupported, "the step ThreshOutput is only supported for two classes");
  if (!given.empty()) {
    labels = ReadLabels(given);
  } else if (std::error_code ignored;
             labels.names.empty() && fs::exists(config.labels_file, ignored)) {
    labels = ReadLabels(config.labels_file);
  }
  if (config.task != Task::kClasses || labels.names.empty() || dims.size() < 2 || dims[1] < 0)
    return;
  Require(dims[1] == std::ssize(labels.names),
          "{} has {}, but the model has {} classes; name the right list with "
          "PredictorOptions::labels",
          labels.file.string(), Count(std::ssize(labels.names), "label"), dims[1]);
}

}  // namespace

ConfiguredModel ConfiguredModel::WithLabels(const fs::path& path, const Model& model,
                                            TaskConfig config, const fs::path& labels) {
  ChooseLabels(config, path, model, labels);
  // A model with an input that no picture can give fails here, and not for each picture.
  Within(path.string(), [&] {
    const Sample pixel{LoDTensor::From<float>({1, 3, 1, 1}, {0, 0, 0}), {{1, 1}}};
    WithOpenCv([&] { MakeFeeds(model, config, pixel); });
  });
  return {model, std::move(config)};
}

Sample ConfiguredModel::Preprocess(const cv::Mat& picture) const {
  if (!config.line) return Apply(config.transforms, picture);
  return {LineInput(picture, *config.line, ColorsOf(config)), {picture.size()}};
}

Result ConfiguredModel::Decode(std::span<const LoDTensor> outputs, const Geometry& geometry) const {
  Require(outputs.size() == model.outputs().size(), "got {} outputs, but the model has {}",
          outputs.size(), model.outputs().size());
  const std::vector<std::string>& labels = config.labels.names;
  switch (config.task) {
    case Task::kClasses: return DecodeClasses(outputs.front(), config);
    case Task::kBoxes: return DecodeBoxes(outputs, config, geometry, KnowsOriginalSize(model));
    case Task::kMask: return DecodeMask(outputs, config, geometry);
    case Task::kText: return DecodeFrames(BestFrames(outputs.front(), labels.size()), labels);
    case Task::kTextBoxes: break;
  }
  return DecodeTextBoxes(outputs.front(), config, geometry);
}

}  // namespace skiff::tasks
