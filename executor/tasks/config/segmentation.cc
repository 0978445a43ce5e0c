// deploy.yaml, as PaddleSeg writes it. PaddleX 3 has the same keys in inference.yml. The paths of
// the model in it are not read, since they are often those of the machine that made the export.

#include <algorithm>
#include <cmath>

#include "executor/tasks/config/steps.h"

namespace skiff::tasks {
namespace {

Transforms ReadSegResize(Settings& step, bool is_paddlex) {
  const bool keeps_ratio = step.Bool("keep_ratio", is_paddlex);
  const int divisor = step.Extent("size_divisor", is_paddlex ? 32 : 1);
  const int interpolation = CvInterpolation(step, "interp");
  const std::vector<double> target = step.Numbers("target_size");
  if (is_paddlex && (target.empty() || target.front() == -1)) return {};
  const cv::Size size =
      target.empty() ? cv::Size(512, 512) : WidthFirst(step.Extents("target_size"));
  return {
      Resize{RoundedUp(keeps_ratio ? FitEitherWay(size) : Exactly(size), divisor), interpolation}};
}

Transforms ReadSegResizeByShort(Settings& step) {
  const double side = step.Extent("short_size");
  const double max_long = step.Number("max_size", HUGE_VAL);
  return {Resize{[=](cv::Size from) {
    const auto [short_side, long_side] = std::minmax(from.width, from.height);
    const bool fits = side / short_side * long_side <= max_long;
    return FitShortSide(fits ? side : std::floor(max_long / long_side * short_side))(from);
  }}};
}

Transforms ReadLimitLong(Settings& step) {
  const int least = step.Extent("min_long", 1);
  const int most = step.Has("max_long") ? step.Extent("max_long") : INT32_MAX;
  Require(least <= most, "min_long is {}, which is more than max_long, {}", least, most);
  return {Resize{[=](cv::Size from) {
    return FitLongSide(std::clamp(std::max(from.width, from.height), least, most))(from);
  }}};
}

Transforms ReadSegPadding(Settings& step) {
  step.Ignore({"label_padding_value"});
  return {Pad{.size = WidthFirst(step.Extents("target_size")),
              .value = step.Channels("im_padding_value", cv::Scalar::all(127.5))}};
}

}  // namespace

TaskConfig ReadSegmentation(Settings& file) {
  const bool is_paddlex = !PaddleX3Name(file).empty();
  const StepReaders readers = {
      {"Resize", [=](Settings& step) { return ReadSegResize(step, is_paddlex); }},
      {"ResizeByLong",
       [](Settings& step) -> Transforms {
         return {Resize{FitLongSide(step.Extent("long_size"))}};
       }},
      {"ResizeByShort", ReadSegResizeByShort},
      {"LimitLong", ReadLimitLong},
      {"Padding", ReadSegPadding},
      {"Normalize", [](Settings& step) -> Transforms {
         return {ReadNormalize(step, 1.0 / 255, cv::Scalar::all(0.5), cv::Scalar::all(0.5))};
       }}};
  Transforms transforms = ReadSteps(file.Section("Deploy").Sections("transforms"), readers);
  if (!is_paddlex) transforms.insert(transforms.begin(), ToFloat{});
  // PaddleSeg has no labels here, but a model that skiff has fine-tuned does.
  return {.task = Task::kMask,
          .transforms = transforms,
          .labels = {file.Section("Deploy").Strings("label_list")}};
}

}  // namespace skiff::tasks
