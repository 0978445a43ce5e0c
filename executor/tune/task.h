// What differs between the kinds of model that can be fine-tuned.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "executor/tasks/configured_model.h"
#include "executor/tune/augment.h"
#include "executor/tune/examples.h"
#include "skiff/builder.h"
#include "skiff/train/fine_tuner.h"

namespace skiff::train {

using Strings = std::vector<std::string>;

// Counts that add up over the pictures of a validation.
using Tally = std::vector<int64_t>;

struct TaskSetup {
  const tasks::ConfiguredModel& source;
  int64_t classes;  // of the source's output
  int64_t weights;  // the number of their elements
  // Those for training come first. A task gives a problem to each that it cannot use.
  std::span<Example> examples;
  size_t training_examples;
  const FineTuneOptions& options;
  Strings& remarks;
};

// Its functions are thread-safe.
class TuningTask {
 public:
  struct Traits {
    const char* model;  // such as "a classifier"
    const char* loss;
    const char* metric;
    size_t tally_size;
    int64_t batch_size;
    float rate;
    int64_t steps;                 // that the default number of epochs comes to, roughly
    bool groups_by_shape = false;  // whether a batch is as wide as its widest picture
  };

  virtual ~TuningTask() = default;

  virtual Traits traits() const = 0;

  // Declares the labels as inputs, and returns a loss for each sample or each pixel.
  virtual Variable AppendLosses(const Variable& output) const = 0;

  // Returns the feeds for one picture of `batch`, as a batch of one.
  virtual Feeds Load(const Example& example, std::span<const Example* const> batch,
                     Augmenter& random) const = 0;

  virtual Tally Judge(const Example& example, const tasks::Result& result) const = 0;
  virtual Validation Summarize(const Tally& tally) const = 0;

  // The name of each class of the output, before and after. They are equal if it keeps its head.
  Strings old_classes, classes;
  // As a `Predictor` has them.
  Strings labels;
};

// The names of the inputs that hold the labels.
inline constexpr const char* kTarget = "skiff.target";
inline constexpr const char* kTargetExtra = "skiff.target_extra";

std::unique_ptr<TuningTask> MakeClassesTask(const TaskSetup& setup);
std::unique_ptr<TuningTask> MakeMaskTask(const TaskSetup& setup);
std::unique_ptr<TuningTask> MakeTextTask(const TaskSetup& setup);
std::unique_ptr<TuningTask> MakeTextBoxesTask(const TaskSetup& setup);

inline double Ratio(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace skiff::train
