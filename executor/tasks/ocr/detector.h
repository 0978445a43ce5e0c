// Finds the lines of a page.

#pragma once

#include <vector>

#include "executor/tasks/config/config.h"
#include "skiff/tasks/ocr.h"

namespace skiff::tasks {

class LineDetector {
 public:
  explicit LineDetector(const OcrOptions& options);

  // Returns rectangles in the page's pixels, which may reach beyond it.
  std::vector<Corners> Detect(const cv::Mat& page, const RunOptions& limits) const;

 private:
  std::vector<Corners> DetectAt(const cv::Mat& page, double scale, const RunOptions& limits) const;
  // The sides of `image` are multiples of the model's stride.
  cv::Mat Probabilities(const cv::Mat& image, const RunOptions& limits) const;

  Model model_;
  Colors colors_;
  DbOptions db_;
  double scale_;
};

}  // namespace skiff::tasks
