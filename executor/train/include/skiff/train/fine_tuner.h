// Fine-tunes an exported model on labelled pictures (docs/fine-tuning.md).

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "skiff/optimizer.h"
#include "skiff/tasks/predictor.h"
#include "skiff/train/loop.h"

#pragma GCC visibility push(default)
namespace skiff::train {

struct FineTuneOptions {
  // A label file, or a folder with a subfolder for each class. Without `val`, a tenth of
  // `data` is held out for validation.
  std::filesystem::path data;
  std::filesystem::path val{};
  // The names of the classes, or a recogniser's alphabet, in place of the model's own.
  std::filesystem::path labels{};
  // As in `PredictorOptions`.
  std::filesystem::path config{};
  std::optional<tasks::Preprocessing> preprocessing{};

  // Each of these has a default for the kind of model.
  std::optional<int64_t> epochs{};
  std::optional<int64_t> batch_size{};
  std::optional<float> rate{};
  // Is given the schedule of the learning rate. Empty is Adam.
  std::function<Optimizer(const LearningRate&)> optimizer{};
  // As in `ObjectiveOptions`.
  std::vector<std::string> freeze{};
  std::vector<std::string> unfreeze{};
  bool augment = true;
  bool shuffle = true;

  // Its seed also decides the order of the pictures and their augmentation. With a group, every
  // rank makes the same calls.
  ModelOptions model{};
  // In place of the model's weights file.
  std::optional<Scope> weights{};
};

// The message has each of the problems on a line of its own.
class DataError : public Error {
 public:
  DataError(const std::string& message, std::vector<std::string> problems)
      : Error(ErrorKind::kFormat, message), problems_(std::move(problems)) {}

  // Each starts with the label file and the line, or with the picture.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  std::vector<std::string> problems_;
};

// What a fine-tuner has found and chosen.
struct Plan {
  int64_t pictures = 0, validation_pictures = 0;
  int64_t epochs = 0, batch_size = 0, steps = 0;
  float rate = 0;
  std::string loss{}, metric{};
  std::vector<std::string> remarks{};  // the same and more, in sentences
  uint64_t checksum = 0;               // of the labels, and of the pictures' sizes
};

struct Validation {
  bool Beats(const Validation& other) const {
    return score != other.score ? score > other.score : character_error < other.character_error;
  }

  int64_t epoch = 0;  // 0 is before training
  double score = 0;   // of `Plan::metric`: from 0 to 1, and higher is better
  std::optional<double> character_error{};
};

struct FineTuneRun {
  // It gets the export, the checkpoint, and the logs and curves.
  std::filesystem::path out;
  bool resume = false;
  // Of this, `title`, `metric`, `on_save` and `on_load` are replaced.
  RunRecordOptions record{};
  // These three are called on rank 0 alone. `steps` are those taken so far.
  std::function<void(int64_t steps)> on_start{};  // once the folder and its checkpoint have passed
  std::function<void(int64_t steps, double loss)> on_step{};
  std::function<void(const Validation&)> on_validation{};
  // As in `LoopOptions`. A run that is stopped still saves and exports.
  std::function<bool()> should_stop{};
};

struct FineTuneResult {
  int64_t steps = 0;  // with those of the runs that it resumed
  LoopResult loop{};
  // The rest is set on rank 0 alone.
  std::vector<Validation> validations{};
  // That of the exported weights. It is the first if none beats that, unless some classes are new.
  Validation best{};
  std::optional<double> first_loss{}, final_loss{};
  std::vector<std::string> not_in_paddle{};  // as from `Export`
};

// It is for one thread at a time.
class FineTuner {
 public:
  // Reads every picture, and writes nothing. Throws `DataError` if any row is unusable.
  FineTuner(const std::filesystem::path& model, FineTuneOptions options);
  FineTuner(FineTuner&&) noexcept;
  FineTuner& operator=(FineTuner&&) noexcept;
  ~FineTuner();

  const Plan& plan() const;

  // Validates, trains, validates after each epoch, and exports the weights that did best.
  FineTuneResult Run(const FineTuneRun& run) const;

 private:
  struct State;

  std::unique_ptr<const State> state_;
};

}  // namespace skiff::train
#pragma GCC visibility pop
