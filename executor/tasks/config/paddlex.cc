// model.yml, as PaddleX 1 and 2 write it. Release 1 gives a width first, and release 2 a height.

#include <algorithm>
#include <cmath>

#include "executor/tasks/config/steps.h"

namespace skiff::tasks {
namespace {

Task PaddleXTask(const std::string& type) {
  if (type == "classifier") return Task::kClasses;
  if (type == "detector") return Task::kBoxes;
  if (type == "segmenter") return Task::kMask;
  Unsupported("the model_type", type);
}

// The steps of one release for one task.
struct PaddleXSteps {
  cv::Size TargetSize(Settings& step) const {
    const std::array extents = step.Extents("target_size");
    return is_first ? WidthFirst(extents) : HeightFirst(extents);
  }

  Transforms ReadResize(Settings& step) const {
    const cv::Size size = TargetSize(step);
    const SizeRule fit = [size](cv::Size from) {
      return Scaling{cv::Size2d(from) *
                     std::min(1.0 * size.width / from.width, 1.0 * size.height / from.height)};
    };
    return {Resize{step.Bool("keep_ratio", false) ? fit : Exactly(size),
                   CvInterpolation(step, "interp")}};
  }

  Transforms ReadResizeByShort(Settings& step) const {
    const double max_long = step.Number("max_size", -1);
    const char* interpolation = is_first && task == Task::kMask ? "nearest" : "linear";
    return {Resize{FitShortSide(step.Extent("short_size"), max_long > 0 ? max_long : HUGE_VAL),
                   CvInterpolation(step, "interp", interpolation)}};
  }

  Transforms ReadPadding(Settings& step) const {
    const bool has_size = step.Has("target_size");
    const int stride =
        is_first ? step.Extent("coarsest_stride", 1) : step.Extent("size_divisor", 32);
    const double fill = is_first && task == Task::kBoxes ? 0 : 127.5;
    step.Ignore({"label_padding_value", "offsets"});  // The offsets are for a mode that is refused.
    return {Pad{has_size ? TargetSize(step) : cv::Size(), has_size ? 1 : stride,
                step.Channels("im_padding_value", cv::Scalar::all(fill)), ReadAnchor(step)}};
  }

  // ((value - min_val) / (max_val - min_val) - mean) / std
  Transforms ReadRangeNormalize(Settings& step) const {
    const auto [low, high] = ReadClip(step);
    const cv::Scalar half = cv::Scalar::all(0.5);
    Normalize normalize = is_first && task == Task::kMask ? ReadNormalize(step, 1, half, half)
                                                          : ReadNormalize(step, 1);
    for (int c = 0; c < 3; ++c) {
      normalize.scale[c] /= high[c] - low[c];
      normalize.shift[c] -= low[c] * normalize.scale[c];
    }
    step.Ignore({"is_scale"});  // PaddleX 2 records it, and scales either way.
    return {normalize};
  }

  static Clip ReadClip(Settings& step) {
    const Clip range{step.Channels("min_val", {}), step.Channels("max_val", cv::Scalar::all(255))};
    for (int c = 0; c < 3; ++c)
      Require(range.low[c] < range.high[c], "max_val is not above min_val in channel {}", c);
    return range;
  }

  StepReaders Readers() const {
    StepReaders readers = {
        {"Resize", std::bind_front(&PaddleXSteps::ReadResize, *this)},
        {"ResizeByShort", std::bind_front(&PaddleXSteps::ReadResizeByShort, *this)},
        {"ResizeByLong",
         [](Settings& step) -> Transforms {
           return {Resize{FitLongSide(step.Extent("long_size")), CvInterpolation(step, "interp")}};
         }},
        {"Padding", std::bind_front(&PaddleXSteps::ReadPadding, *this)},
        {"Normalize", std::bind_front(&PaddleXSteps::ReadRangeNormalize, *this)},
        {"Clip", [](Settings& step) -> Transforms { return {ReadClip(step)}; }}};
    // A crop would leave part of the picture without boxes or a mask.
    if (task == Task::kClasses) {
      readers["CenterCrop"] = [](Settings& step) -> Transforms {
        return {CenterCrop{WidthFirst(step.Extents("crop_size"))}};
      };
    }
    return readers;
  }

  bool is_first;
  Task task;
};

// PaddleX 2 pads the batches of these detectors, and does not list that as a step.
bool PadsBatches(Settings& file) {
  const std::string model = file.String("Model", "");
  return model == "PicoDet" ||
         (model.ends_with("RCNN") && file.Section("_init_params").Bool("with_fpn", true));
}

}  // namespace

TaskConfig ReadPaddleX(Settings& file) {
  if (file.Has("BatchTransforms")) Unsupported("the section", "BatchTransforms");
  const std::string version = file.String("version");
  if (!version.starts_with("1.") && !version.starts_with("2."))
    Unsupported("a model.yml of PaddleX", version);
  Settings attributes = file.Section("_Attributes");
  const PaddleXSteps steps{version.starts_with("1."), PaddleXTask(attributes.String("model_type"))};

  Transforms transforms = ReadSteps(file.Sections("Transforms"), steps.Readers());
  if (steps.is_first) transforms.insert(transforms.begin(), ToFloat{});
  const std::string mode = file.String("TransformsMode", "RGB");
  if (mode != "RGB" && mode != "BGR") Unsupported("the TransformsMode", mode);
  if (mode == "BGR") transforms.insert(transforms.begin(), SwapRedAndBlue{});
  if (!steps.is_first && PadsBatches(file)) transforms.emplace_back(Pad{.stride = 32});
  return {.task = steps.task,
          .transforms = transforms,
          .labels = {attributes.Strings("labels")},
          .threshold = steps.task == Task::kBoxes ? std::optional(0.5F) : std::nullopt};
}

}  // namespace skiff::tasks
