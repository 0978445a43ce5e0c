// What a toolkit's file says about a model, in one form for all toolkits.

#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "executor/tasks/labels.h"
#include "executor/tasks/text_boxes.h"
#include "executor/tasks/transforms.h"
#include "skiff/tasks/predictor.h"

namespace skiff::tasks {

// How PP-OCR sizes a line: it keeps the aspect ratio, and pads with zeros to `size`.
struct LineShape {
  cv::Size size;
  int max_width;  // A longer line is squeezed.
};

struct TaskConfig {
  Task task = Task::kClasses;
  std::vector<Transform> transforms{};
  std::optional<LineShape> line{};  // If it is set, `transforms` only concern the colours.
  Labels labels{};
  // Where the labels are, if the toolkit's file only names a list.
  std::filesystem::path labels_file{};
  int64_t top_k = 5;
  std::optional<float> threshold{};  // that a class or a box must exceed
  bool is_yes_or_no = false;         // Of two classes, the second wins if it reaches the threshold.
  bool relative_boxes = false;       // from 0 to 1, where the model takes no side input
  bool im_info_has_padding = false;
  DbOptions db{};
};

// Tells the toolkit from the file's keys.
TaskConfig ReadConfig(const std::filesystem::path& file);
TaskConfig ParseConfig(const std::string& text, const std::filesystem::path& file);

// The same from the caller's options.
TaskConfig MakeConfig(const Preprocessing& preprocessing, const Model& model);

// The file beside the model, which must be for `task`, or else PP-OCR's defaults.
TaskConfig TextConfig(const std::filesystem::path& path, const Model& model, Task task);

// Throws if the model does not read lines.
LineShape LineShapeOf(const TaskConfig& config);

// The colour steps among the transforms.
Colors ColorsOf(const TaskConfig& config);

// The model's input for the picture itself: the only one of rank 4.
const VarDesc& ImageInput(const Model& model);

std::filesystem::path FolderOf(const std::filesystem::path& model);

}  // namespace skiff::tasks
