// Reads the text in a picture with PP-OCR's models (docs/ocr.md).

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "skiff/model.h"
#include "skiff/tasks/predictor.h"
#include "skiff/tasks/results.h"

#pragma GCC visibility push(default)
namespace skiff::tasks {

struct OcrOptions {
  // The models, each as for `FindModel`. The direction classifier may be empty.
  std::filesystem::path det;
  std::filesystem::path rec;
  std::filesystem::path cls{};
  // A text file with one character on each line. Empty is the alphabet beside the recogniser.
  std::filesystem::path alphabet{};
  // `execution.threads` is the number of threads that share one page.
  ModelOptions model{};
  // A line with a lower score is dropped.
  float min_score = 0.5F;
  // The detector sees the picture at this scale. Zero chooses one from the sizes of the picture and
  // of its text.
  double scale = 0;
  ModelLoader load = Model::Load;
};

// Copies share the models, and any number of threads may call one reader at once.
class Ocr {
 public:
  explicit Ocr(const OcrOptions& options);

  // `picture` is as in skiff/tasks/picture.h. Of `options`, only the deadline and the stop token
  // apply. The result does not depend on the number of threads.
  std::vector<Line> Read(const LoDTensor& picture, const RunOptions& options = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace skiff::tasks
#pragma GCC visibility pop
