// inference.yml, as PaddleClas and PaddleOCR write it: PreProcess.transform_ops and PostProcess.

#include <algorithm>
#include <cmath>

#include "executor/data/text.h"
#include "executor/tasks/config/steps.h"

namespace skiff::tasks {
namespace {

// ImageMagick's box filter gives the pixels on the edge of a box to another side than Pillow's.
Interpolation PillowFilter(Settings& step) {
  const std::string given = step.String("interpolation", "bilinear");
  const std::string name = Lowercase(given);
  if (name == "nearest") return cv::INTER_NEAREST_EXACT;
  if (name == "bilinear") return data::Filter::kTriangle;
  if (name == "bicubic") return data::Filter::kCatmullRom;
  if (name == "lanczos" || name == "lanczos4") return data::Filter::kLanczos;
  Unsupported("Pillow's interpolation", given);
}

Transforms ReadResizeImage(Settings& step) {
  const std::string backend = Lowercase(step.String("backend", "cv2"));
  if (backend != "cv2" && backend != "pil") Unsupported("the backend", backend);
  const bool by_short_side = step.Has("resize_short");
  step.Ignore({"return_numpy", "size"});
  return {Resize{by_short_side ? FitShortSide(step.Extent("resize_short"))
                               : Exactly(WidthFirst(step.Extents("size"))),
                 backend == "pil" ? PillowFilter(step) : CvInterpolation(step, "interpolation")}};
}

Transforms ReadDecodeImage(Settings& step) {
  const std::string mode = step.String("img_mode", step.Bool("to_rgb", true) ? "RGB" : "BGR");
  if (mode != "RGB" && mode != "BGR") Unsupported("the img_mode", mode);
  step.Ignore({"channel_first", "to_np", "backend"});
  return mode == "BGR" ? Transforms{SwapRedAndBlue{}} : Transforms{};
}

Transforms ReadNormalizeImage(Settings& step) {
  if (step.Extent("channel_num", 3) != 3) Unsupported("a channel_num other than", "3");
  step.Ignore({"order"});
  return {ReadNormalize(step, step.Number("scale", 1.0 / 255))};
}

// PaddleOCR scales the long side, and rounds up to 128. PaddleX reads the same setting as a limit.
SizeRule DetectorSize(Settings& step, const std::string& name) {
  if (step.Has("image_shape")) {
    const cv::Size size = HeightFirst(step.Extents("image_shape"));
    if (!step.Bool("keep_ratio", false)) return Exactly(size);
    return [height = 1.0 * size.height](cv::Size from) {
      return Scaling{{std::ceil(from.width * height / from.height / 32) * 32, height}};
    };
  }
  step.Ignore({"keep_ratio"});
  if (name.empty() && step.Has("resize_long")) {
    return [side = 1.0 * step.Extent("resize_long")](cv::Size from) {
      const double factor = side / std::max(from.width, from.height);
      const auto extent = [&](int pixels) {
        return std::max(std::ceil(std::floor(pixels * factor) / 128), 1.0) * 128;
      };
      return Scaling{{extent(from.width), extent(from.height)}};
    };
  }
  const bool shrinks =
      name.starts_with("PP-OCRv") && !name.ends_with("seal_det") && !step.Has("limit_side_len");
  return LimitSide(step.Extent("limit_side_len", step.Extent("resize_long", shrinks ? 960 : 736)),
                   step.String("limit_type", shrinks ? "max" : "min"),
                   step.Extent("max_side_limit", 4000));
}

StepReaders InferenceSteps(TaskConfig& config, const std::string& name) {
  const auto line = [&config](bool grows) {
    return [&config, grows](Settings& step) -> Transforms {
      const cv::Size size = step.ImageShape("image_shape");
      config.line = {size, grows ? std::max(size.width, kMaxLineWidth) : size.width};
      step.Ignore({"eval_mode", "infer_mode", "character_dict_path", "character_type"});
      if (!step.Bool("padding", true)) Unsupported("the setting", "padding: false");
      return {Centered()};
    };
  };
  return {
      {"DecodeImage", ReadDecodeImage},
      {"ResizeImage", ReadResizeImage},
      {"CropImage",
       [](Settings& step) -> Transforms { return {CenterCrop{WidthFirst(step.Extents("size"))}}; }},
      {"NormalizeImage", ReadNormalizeImage},
      {"ToCHWImage", IgnoreStep},  // The model's input says where the channels go.
      {"DetResizeForTest",
       [name](Settings& step) -> Transforms { return {Resize{DetectorSize(step, name)}}; }},
      {"RecResizeImg", line(/*grows=*/true)},
      {"ClsResizeImg", line(/*grows=*/false)},
      // These prepare the labels of a training set.
      {"ClsLabelEncode", IgnoreStep},
      {"CTCLabelEncode", IgnoreStep},
      {"DetLabelEncode", IgnoreStep},
      {"MultiLabelEncode", IgnoreStep},
      {"KeepKeys", IgnoreStep},
  };
}

DbOptions ReadDb(Settings& post, double box_threshold, double unclip_ratio) {
  const std::string shape = post.String("box_type", "quad");
  if (shape != "quad") Unsupported("the box_type", shape);
  const std::string mode = post.String("score_mode", "fast");
  if (mode != "fast" && mode != "slow") Unsupported("the score_mode", mode);
  const DbOptions db{.pixel_threshold = post.Number("thresh", 0.3),
                     .box_threshold = post.Number("box_thresh", box_threshold),
                     .unclip_ratio = post.Number("unclip_ratio", unclip_ratio),
                     .max_candidates = post.Extent("max_candidates", 1000),
                     .dilate = post.Bool("use_dilation", false),
                     .scores_contour = mode == "slow"};
  Require(db.unclip_ratio >= 0 && db.unclip_ratio <= 100, "unclip_ratio is {}, expected 0 to 100",
          db.unclip_ratio);
  return db;
}

void ReadOcrPostProcess(Settings& post, bool is_paddlex, TaskConfig& config) {
  const std::string name = post.String("name");
  // An export holds one network of a distillation, and one of its heads.
  post.Ignore({"model_name", "key", "multi_head"});
  if (name == "DBPostProcess" || name == "DistillationDBPostProcess") {
    config.task = Task::kTextBoxes;
    config.db =
        name == "DBPostProcess" ? ReadDb(post, is_paddlex ? 0.6 : 0.7, 2) : ReadDb(post, 0.6, 1.5);
  } else if (name == "CTCLabelDecode" || name == "DistillationCTCLabelDecode") {
    config.task = Task::kText;
    config.labels.names = post.Strings("character_dict");
    Require(std::ranges::count(config.labels.names, "") == 0, "character_dict has an empty item");
    post.Ignore({"character_dict_path", "use_space_char"});  // The model's size tells both.
  } else if (name == "ClsPostProcess") {
    config.labels.names = post.Strings("label_list");
  } else {
    Unsupported("the step", name);
  }
}

void ReadClasPostProcess(Settings& post, TaskConfig& config) {
  post.Ignore({"SavePreLabel"});  // It copies the pictures into folders.
  const bool has_top_k = post.Has("Topk") || post.keys().empty();
  const std::string name = post.String("main_indicator", has_top_k ? "Topk" : post.keys().front());
  // PaddleClas only reports the main indicator's result.
  if (post.Has("main_indicator")) post.Ignore({"Topk", "ThreshOutput", "MultiLabelThreshOutput"});
  Settings step = post.Section(name);
  config.labels.names = step.Strings("label_list");
  config.labels_file = step.String("class_id_map_file", "");
  if (name == "Topk") {
    config.top_k = step.Extent("topk", 1);
  } else if (name == "MultiLabelThreshOutput") {
    config.top_k = INT64_MAX;
    config.threshold = step.Number("threshold", 0.5);
  } else if (name == "ThreshOutput") {
    config.is_yes_or_no = true;
    config.threshold = step.Number("threshold", 0);
    if (config.labels.names.empty())
      config.labels.names = {step.String("label_0", "0"), step.String("label_1", "1")};
  } else {
    Unsupported("the step", name);
  }
  step.Ignore({"delimiter"});
  step.RequireAllRead();
}

}  // namespace

TaskConfig ReadInference(Settings& file) {
  TaskConfig config;
  config.transforms = ReadSteps(file.Section("PreProcess").Sections("transform_ops"),
                                InferenceSteps(config, PaddleX3Name(file)));
  Require(file.Has("PostProcess"), "PostProcess is missing");
  Within("PostProcess", [&] {
    Settings post = file.Section("PostProcess");
    post.Has("name") ? ReadOcrPostProcess(post, !PaddleX3Name(file).empty(), config)
                     : ReadClasPostProcess(post, config);
    post.RequireAllRead();
  });
  Require(config.task != Task::kText || config.line, "the step RecResizeImg is missing");
  return config;
}

}  // namespace skiff::tasks
