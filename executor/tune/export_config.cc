#include "executor/tune/export_config.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include "executor/tasks/config/config.h"

namespace skiff::train {
namespace {

using tasks::Preprocessing;
using tasks::Task;

Task GuessTask(const VarDesc& output) {
  const Dims& dims = output.dims;
  if (!IsFloat(output.dtype)) return Task::kMask;
  if (dims.size() == 3) return Task::kText;
  if (dims.size() != 4 || (dims[2] == 1 && dims[3] == 1)) return Task::kClasses;
  return dims[1] == 1 ? Task::kTextBoxes : Task::kMask;
}

// PP-OCR's direction classifier has two classes, and declares no size.
bool ClassifiesDirections(const Model& model) {
  return model.outputs().front().dims == Dims{-1, 2} && tasks::ImageInput(model).dims[3] < 0;
}

Preprocessing UsualFor(const Model& model) {
  const Task task = GuessTask(model.outputs().front());
  if (task == Task::kMask) return {.task = task, .mean = {0.5F}, .stddev = {0.5F}};
  if (task != Task::kClasses) return {task};
  if (ClassifiesDirections(model)) return {task, 192, 48, {0.5F}, {0.5F}, /*bgr=*/true};
  return {.task = task, .mean = {0.485F, 0.456F, 0.406F}, .stddev = {0.229F, 0.224F, 0.225F}};
}

// Keeps the quotation marks of each scalar that had them, so that "1" stays text for Python.
void Emit(YAML::Emitter& out, const YAML::Node& node, int depth = 0) {
  constexpr int kMaxDepth = 32;  // Aliases may form a circle.
  Require(depth < kMaxDepth && out.size() < 1 << 24,
          "the toolkit's file is too deeply nested or too large");
  if (node.Tag().starts_with("tag:")) out << YAML::VerbatimTag(node.Tag());
  if (node.IsScalar() && node.Tag() == "!") out << YAML::DoubleQuoted;
  if (node.IsScalar()) out << node.Scalar();
  if (node.IsNull()) out << YAML::Null;
  if (!node.IsMap() && !node.IsSequence()) return;
  out << (node.IsMap() ? YAML::BeginMap : YAML::BeginSeq);
  for (const auto& item : node) {
    if (node.IsMap()) Emit(out, item.first, depth + 1);
    Emit(out, node.IsMap() ? item.second : static_cast<const YAML::Node&>(item), depth + 1);
  }
  out << (node.IsMap() ? YAML::EndMap : YAML::EndSeq);
}

YAML::Node QuotedList(std::span<const std::string> texts) {
  YAML::Node list(YAML::NodeType::Sequence);
  for (const std::string& text : texts) {
    YAML::Node item(text);
    item.SetTag("!");
    list.push_back(item);
  }
  return list;
}

void SetPostProcessLabels(YAML::Node post, std::span<const std::string> labels) {
  const auto name = post["name"].as<std::string>("");
  if (name.ends_with("CTCLabelDecode")) {
    // PaddleOCR adds the space itself.
    post["character_dict"] =
        QuotedList(labels.first(labels.size() - (labels.back() == " " ? 1 : 0)));
    post.remove("character_dict_path");
  } else if (name == "ClsPostProcess") {
    post["label_list"] = QuotedList(labels);
  } else if (name.empty() && !post["ThreshOutput"]) {
    post["Topk"]["label_list"] = QuotedList(labels);
    post["Topk"]["topk"] = std::min(post["Topk"]["topk"].as<size_t>(5), labels.size());
    post["Topk"].remove("class_id_map_file");
  }
}

}  // namespace

ConfigFile DescribeModel(const Model& model, const std::optional<Preprocessing>& given,
                         std::string& remark) {
  const Preprocessing steps = given.value_or(UsualFor(model));
  const Dims& declared = tasks::ImageInput(model).dims;
  const size_t rows = declared[1] == 3 || declared[3] != 3 ? 2 : 1;
  int64_t height = steps.height > 0 ? steps.height : declared[rows];
  int64_t width = steps.width > 0 ? steps.width : declared[rows + 1];
  const bool is_text = steps.task == Task::kText || steps.task == Task::kTextBoxes;
  const char* order = steps.bgr.value_or(is_text) ? "BGR" : "RGB";
  const auto channels = [&](std::vector<float> values, float unset,
                            const std::vector<float>& for_text) {
    if (values.empty()) values = is_text ? for_text : std::vector{unset};
    if (values.size() == 1) values.resize(3, values.front());
    return fmt::format("{}", values);
  };
  const std::string colors =
      Format("mean: {}, std: {}", channels(steps.mean, 0, {0.485F, 0.456F, 0.406F}),
             channels(steps.stddev, 1, {0.229F, 0.224F, 0.225F}));
  const std::string normalize =
      Format("NormalizeImage: {{scale: 1./255., {}, order: hwc}}, ToCHWImage: null", colors);
  const auto inference = [&](const std::string& transforms, const char* post) {
    return ConfigFile{"inference.yml", Format("{{PreProcess: {{transform_ops: [DecodeImage: "
                                              "{{img_mode: {}}}, {}]}}, PostProcess: {{{}}}}}",
                                              order, transforms, post)};
  };

  remark = "The model has no toolkit's file, so it gets PP-OCR's preprocessing.";
  if (steps.task == Task::kText) {
    Require(steps.mean.empty() && steps.stddev.empty(),
            "a recogniser takes no Preprocessing::mean or Preprocessing::stddev here");
    return inference(Format("RecResizeImg: {{image_shape: [3, {}, {}]}}", height > 0 ? height : 48,
                            steps.width > 0 ? width : 320),
                     "name: CTCLabelDecode");
  }
  if (steps.task == Task::kTextBoxes) {
    const std::string size = steps.width > 0 ? Format("image_shape: [{}, {}]", height, width)
                                             : "limit_side_len: 2000, limit_type: max";
    return inference(Format("DetResizeForTest: {{{}}}, {}", size, normalize),
                     "name: DBPostProcess, thresh: 0.3, box_thresh: 0.5, unclip_ratio: 2.2");
  }
  if (steps.task == Task::kClasses && std::min(width, height) <= 0) width = height = 224;
  const bool resizes = std::min(width, height) > 0;
  remark = Format("The model has no toolkit's file, so it gets pictures {}in {} order, with {}.",
                  resizes ? Format("of {} by {} pixels ", width, height) : "", order, colors);
  if (steps.task == Task::kClasses) {
    const bool has_directions = !given && ClassifiesDirections(model);
    return inference(
        Format("ResizeImage: {{size: [{}, {}]}}, {}", width, height, normalize),
        has_directions ? "Topk: {topk: 2, label_list: ['0', '180']}" : "Topk: {topk: 5}");
  }
  if (steps.task == Task::kBoxes || order[0] == 'B')
    Fail(ErrorKind::kUnsupported,
         "a detector of objects, or a segmenter in BGR order, cannot be fine-tuned");
  return {"deploy.yaml",
          Format("Deploy: {{transforms: [{}{{type: Normalize, {}}}]}}",
                 resizes ? Format("{{type: Resize, target_size: [{}, {}]}}, ", width, height) : "",
                 colors)};
}

ConfigFile Relabel(const ConfigFile& config, const std::vector<std::string>& labels) {
  YAML::Node root = YAML::Load(config.text);
  std::string name = "inference.yml";
  if (root["PreProcess"]) {
    SetPostProcessLabels(root["PostProcess"], labels);
  } else if (root["Deploy"]) {
    if (!root["Global"]) name = "deploy.yaml";
    root["Deploy"]["model"] = "inference.pdmodel";
    root["Deploy"]["params"] = "inference.pdiparams";
    root["Deploy"]["label_list"] = QuotedList(labels);
  } else {
    name = "model.yml";
    root["_Attributes"]["labels"] = QuotedList(labels);
    for (const char* section : {"_Attributes", "_init_params"})
      root[section]["num_classes"] = labels.size();
  }
  YAML::Emitter out;
  Emit(out, root);
  return {name, std::string(out.c_str()) + '\n'};
}

}  // namespace skiff::train
