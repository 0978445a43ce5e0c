#include "executor/tasks/config/config.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "executor/data/files.h"
#include "executor/tasks/config/steps.h"
#include "skiff/io.h"

namespace skiff::tasks {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTaskNames = {"classes", "boxes", "mask", "text", "text_boxes"};

TaskConfig ReadAnyToolkit(Settings& file) {
  if (file.Has("PreProcess")) return ReadInference(file);
  if (file.Has("Preprocess")) return ReadDetection(file);
  if (file.Has("Deploy")) return ReadSegmentation(file);
  if (file.Has("Transforms")) return ReadPaddleX(file);
  Fail(ErrorKind::kFormat, "it has none of the keys PreProcess, Preprocess, Deploy and Transforms");
}

cv::Scalar PerChannel(std::string_view option, const std::vector<float>& values,
                      const cv::Scalar& fallback) {
  if (values.empty()) return fallback;
  Require(values.size() == 1 || values.size() == 3, "{} has {} values, expected 1 or 3", option,
          values.size());
  Require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "{} has a value that is not finite", option);
  return {values[0], values[1 % values.size()], values[2 % values.size()]};
}

// The size that the options give, or else the model. An open extent is 0.
cv::Size InputSize(const Preprocessing& given, const Model& model) {
  constexpr int64_t kMaxSide = 1 << 15;
  const Dims& dims = ImageInput(model).dims;
  const size_t rows = dims[1] == 3 || dims[3] != 3 ? 2 : 1;
  const bool is_given = given.width != 0 || given.height != 0;
  const int64_t width = is_given ? given.width : std::max<int64_t>(dims[rows + 1], 0);
  const int64_t height = is_given ? given.height : std::max<int64_t>(dims[rows], 0);
  Require(std::max(width, height) <= kMaxSide && (!is_given || std::min(width, height) > 0),
          "the input's size is {} by {}, expected 1 to {} pixels a side", width, height, kMaxSide);
  return {static_cast<int>(width), static_cast<int>(height)};
}

}  // namespace

std::string ToString(Task task) { return kTaskNames.at(static_cast<size_t>(task)); }

Task ParseTask(std::string_view name) {
  const auto* found = std::ranges::find(kTaskNames, name);
  Require(found != kTaskNames.end(), "the task is \"{}\", expected {}", name,
          JoinAlternatives(std::vector<std::string>(kTaskNames.begin(), kTaskNames.end())));
  return static_cast<Task>(found - kTaskNames.begin());
}

fs::path FolderOf(const fs::path& model) {
  const fs::path program = FindModel(model).program;
  return program.has_parent_path() ? program.parent_path() : ".";
}

fs::path FindConfig(const fs::path& model) {
  const fs::path folder = FolderOf(model);
  // PaddleX 3 writes the first beside the file of the toolkit that it calls.
  for (const char* name : {"inference.yml", "infer_cfg.yml", "deploy.yaml", "model.yml"}) {
    if (std::error_code ignored; fs::exists(folder / name, ignored)) return folder / name;
  }
  return {};
}

TaskConfig ReadConfig(const fs::path& file) {
  return ParseConfig(Join(ReadLines(file), "\n"), file);
}

TaskConfig ParseConfig(const std::string& text, const fs::path& file) {
  TaskConfig config = Within(file.string(), [&] {
    Settings settings = Settings::Parse(text);
    return ReadAnyToolkit(settings);
  });
  config.labels.file = file;
  // The file has the path that the list had during training.
  if (!config.labels_file.empty())
    config.labels_file = file.parent_path() / config.labels_file.filename();
  return config;
}

TaskConfig MakeConfig(const Preprocessing& preprocessing, const Model& model) {
  TaskConfig config{.task = preprocessing.task};
  const cv::Size size = InputSize(preprocessing, model);
  const bool is_text = config.task == Task::kText || config.task == Task::kTextBoxes;
  if (preprocessing.bgr.value_or(is_text)) config.transforms.emplace_back(SwapRedAndBlue{});
  cv::Scalar mean;
  cv::Scalar stddev = cv::Scalar::all(1);
  if (config.task == Task::kText) {
    // PP-OCRv2 declares a width of 100, which it is never given.
    const int width = preprocessing.width > 0 ? size.width : 320;
    config.line = {{width, size.height > 0 ? size.height : 48}, std::max(width, kMaxLineWidth)};
    mean = stddev = cv::Scalar::all(0.5);
  } else if (config.task == Task::kTextBoxes) {
    config.transforms.emplace_back(
        Resize{preprocessing.width > 0 ? Exactly(size) : LimitSide(960, "max")});
    mean = ImageNetMean();
    stddev = ImageNetStd();
  } else if (!size.empty()) {
    config.transforms.emplace_back(Resize{Exactly(size)});
  }
  config.transforms.emplace_back(
      Normalize::Of(1.0 / 255, PerChannel("Preprocessing::mean", preprocessing.mean, mean),
                    PerChannel("Preprocessing::stddev", preprocessing.stddev, stddev)));
  if (config.task == Task::kBoxes) config.threshold = 0.5F;
  // Only SSD's kind has no side input, and its boxes run from 0 to 1.
  config.relative_boxes = true;
  return config;
}

TaskConfig TextConfig(const fs::path& path, const Model& model, Task task) {
  const fs::path file = FindConfig(path);
  if (file.empty()) return Within(path.string(), [&] { return MakeConfig({.task = task}, model); });
  TaskConfig config = ReadConfig(file);
  Require(config.task == task, "{} describes a model that gives {}, expected {}", file.string(),
          config.task, task);
  return config;
}

LineShape LineShapeOf(const TaskConfig& config) {
  if (!config.line) Fail("the step RecResizeImg is missing");
  return *config.line;
}

Colors ColorsOf(const TaskConfig& config) {
  Colors colors{.bgr = false, .normalize = {}};
  for (const Transform& transform : config.transforms) {
    if (std::holds_alternative<SwapRedAndBlue>(transform)) colors.bgr = !colors.bgr;
    if (const auto* normalize = std::get_if<Normalize>(&transform)) colors.normalize = *normalize;
  }
  return colors;
}

const VarDesc& ImageInput(const Model& model) {
  const auto is_image = [](const VarDesc& input) { return input.dims.size() == 4; };
  const std::vector<VarDesc>& inputs = model.inputs();
  const int64_t count = std::ranges::count_if(inputs, is_image);
  Require(count == 1, "the model has {} inputs of rank 4, expected one for the picture", count);
  return *std::ranges::find_if(inputs, is_image);
}

}  // namespace skiff::tasks
