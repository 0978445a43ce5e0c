// One exported model with its preprocessing and its decoding (docs/pictures.md).

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/model.h"
#include "skiff/tasks/results.h"

#pragma GCC visibility push(default)
namespace skiff::tasks {

enum class Task : uint8_t { kClasses, kBoxes, kMask, kText, kTextBoxes };

// "classes", "boxes", "mask", "text" and "text_boxes". `ParseTask` throws on any other.
std::string ToString(Task task);
Task ParseTask(std::string_view name);

// Stands in for the toolkit's file. What is left empty takes PP-OCR's value in the two text tasks.
struct Preprocessing {
  Task task = Task::kClasses;
  // The size that the picture is stretched to. Zero is the size that the model declares, or where
  // it declares none, the picture's own.
  int64_t width = 0;
  int64_t height = 0;
  // For pixels from 0 to 1, in the model's channel order: one value, or three. Empty is 0 and 1.
  std::vector<float> mean{};
  std::vector<float> stddev{};
  std::optional<bool> bgr{};
};

// Loads a model as `Model::Load` does. Give another to supply the weights yourself.
using ModelLoader = std::function<Model(const std::filesystem::path&, const ModelOptions&)>;

struct PredictorOptions {
  ModelOptions model{};
  // The toolkit's file. Empty is the one beside the model.
  std::filesystem::path config{};
  std::optional<Preprocessing> preprocessing{};
  // A text file with one label, or one character of an alphabet, on each line. It replaces the
  // toolkit's list.
  std::filesystem::path labels{};
  // The number of classes, and the score that a box must exceed, in place of the toolkit's.
  std::optional<int64_t> top_k{};
  std::optional<float> threshold{};
  ModelLoader load = Model::Load;
};

// The toolkit's file beside the model, or an empty path.
std::filesystem::path FindConfig(const std::filesystem::path& model);

// Copies share the model, and any number of threads may call one predictor at once. A picture is as
// in skiff/tasks/picture.h.
class Predictor {
 public:
  // `model` is as for `FindModel`. Throws `ErrorKind::kUnsupported` for a step or a setting that
  // skiff does not know, and `ErrorKind::kNotFound` if nothing says how to prepare a picture.
  explicit Predictor(const std::filesystem::path& model, const PredictorOptions& options = {});

  // The alternative depends on `task()`. Text boxes are boxes with the label "text".
  Result Predict(const LoDTensor& picture, const RunOptions& options = {}) const;

  // `Predict` in steps, for a caller that runs the model itself.
  struct Input {
    Feeds feeds;
    // Takes the model's outputs for `feeds`. It may outlive the predictor.
    std::function<Result(std::span<const LoDTensor> outputs)> decode;
  };
  Input Prepare(const LoDTensor& picture) const;

  Task task() const;
  const Model& model() const;
  // By id, or for a recogniser, its characters. It may be empty.
  const std::vector<std::string>& labels() const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace skiff::tasks
#pragma GCC visibility pop
