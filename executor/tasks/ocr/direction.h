// PP-OCR's direction classifier, whose class 1 is a line that stands on its head.

#pragma once

#include "executor/tasks/opencv.h"
#include "skiff/tasks/ocr.h"

namespace skiff::tasks {

class DirectionClassifier {
 public:
  explicit DirectionClassifier(const OcrOptions& options);

  // The probability that the line is upside down, as seen from its first corner.
  float UpsideDown(const cv::Mat& page, const Corners& line, const RunOptions& limits) const;

 private:
  Predictor predictor_;
};

}  // namespace skiff::tasks
