// infer_cfg.yml, as PaddleDetection writes it. PaddleX 3 has the same keys in inference.yml.

#include <algorithm>

#include "executor/tasks/config/steps.h"

namespace skiff::tasks {
namespace {

bool Mentions(const std::string& arch, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names,
                             [&](auto name) { return arch.find(name) != std::string::npos; });
}

double UnitOf(Settings& step) { return step.Bool("is_scale", true) ? 1.0 / 255 : 1; }

Transforms ReadPadStride(Settings& step) {
  if (step.Number("stride", 0) <= 0) return {};
  return {Pad{.stride = step.Extent("stride")}};
}

StepReaders DetectionSteps(bool is_paddlex) {
  const auto resize = [=](Settings& step) -> Transforms {
    const cv::Size size = HeightFirst(step.Extents("target_size"));
    const auto [small, large] = std::minmax(size.width, size.height);
    const SizeRule keeping = is_paddlex ? FitEitherWay(size) : ByFactor(FitShortSide(small, large));
    return {Resize{step.Bool("keep_ratio", !is_paddlex) ? keeping : Exactly(size),
                   CvInterpolation(step, "interp", is_paddlex ? "cubic" : "linear")}};
  };
  const auto normalize = [](Settings& step) -> Transforms {
    const std::string type = step.String("norm_type", "mean_std");
    if (type == "mean_std") return {ReadNormalize(step, UnitOf(step))};
    if (type != "none") Unsupported("the norm_type", type);
    step.Ignore({"mean", "std"});
    return {Normalize{.scale = cv::Scalar::all(UnitOf(step))}};
  };
  const auto pad = [=](Settings& step) -> Transforms {
    const bool has_size = step.Has("size");
    const int divisor = step.Extent("size_divisor", 32);
    return {Pad{has_size ? HeightFirst(step.Extents("size")) : cv::Size(), has_size ? 1 : divisor,
                step.Channels("fill_value", cv::Scalar::all(is_paddlex ? 127.5 : 114))}};
  };
  return {{"Resize", resize},
          {"NormalizeImage", normalize},
          {"Pad", pad},
          {"PadStride", ReadPadStride},
          {"Permute", [](Settings& /*step*/) { return Transforms(); }}};
}

// Before release 2, the same names had other settings, and some depended on the architecture.
StepReaders StaticGraphSteps(const std::string& arch) {
  const auto resize = [=](Settings& step) -> Transforms {
    if (!step.Bool("use_cv2", true)) Unsupported("the setting", "use_cv2: false");
    const int side = step.Extent("target_size");
    const int max_side = step.Number("max_size", 0) > 0 ? step.Extent("max_size") : 0;
    const bool keeps_ratio = max_side > 0 && Mentions(arch, {"RCNN", "RetinaNet"});
    Transforms transforms = {
        Resize{keeps_ratio ? ByFactor(FitShortSide(side, max_side)) : Exactly({side, side}),
               CvInterpolation(step, "interp")}};
    if (!step.Numbers("image_shape").empty()) transforms.emplace_back(Pad{{max_side, max_side}});
    return transforms;
  };
  const auto normalize = [](Settings& step) -> Transforms {
    step.Ignore({"is_channel_first"});
    return {ReadNormalize(step, UnitOf(step))};
  };
  const auto permute = [](Settings& step) {
    step.Ignore({"channel_first"});
    return step.Bool("to_bgr", false) ? Transforms{SwapRedAndBlue{}} : Transforms{};
  };
  return {{"Resize", resize},
          {"Normalize", normalize},
          {"PadStride", ReadPadStride},
          {"Permute", permute}};
}

}  // namespace

TaskConfig ReadDetection(Settings& file) {
  if (file.Has("tracker")) Unsupported("the section", "tracker");
  if (file.Bool("layout_nms", false)) Unsupported("the setting", "layout_nms");
  for (const char* key : {"layout_unclip_ratio", "layout_merge_bboxes_mode"}) {
    if (file.Has(key)) Unsupported("the setting", key);
  }
  const std::string arch = file.String("arch", "");
  const bool is_static = file.Has("with_background") || file.Has("use_python_inference");
  if (is_static && !Mentions(arch, {"YOLO", "SSD", "Face", "RCNN", "RetinaNet"}))
    Unsupported("PaddleDetection 0's architecture", arch);
  TaskConfig config{
      .task = Task::kBoxes,
      .transforms = ReadSteps(
          file.Sections("Preprocess"),
          is_static ? StaticGraphSteps(arch) : DetectionSteps(!PaddleX3Name(file).empty())),
      .labels = {file.Strings("label_list")},
      .threshold = file.Number("draw_threshold", 0.5),
      .relative_boxes = Mentions(arch, {"SSD", "Face"}),
      .im_info_has_padding = true};
  // Early releases listed a background for YOLO, which has no such class.
  std::vector<std::string>& labels = config.labels.names;
  if (is_static && Mentions(arch, {"YOLO"}) && !labels.empty() && labels.front() == "background")
    labels.erase(labels.begin());
  return config;
}

}  // namespace skiff::tasks
