// Reads one line of a page.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "executor/tasks/config/config.h"
#include "executor/tasks/ctc.h"
#include "skiff/tasks/ocr.h"

namespace skiff::tasks {

// Returns the rectangle as an upright picture of this height, with its first corner at the top
// left.
cv::Mat Rectify(const cv::Mat& page, const Corners& line, int height);

// It runs on the calling thread alone, since the threads of a page each take lines of their own.
class LineRecognizer {
 public:
  explicit LineRecognizer(const OcrOptions& options);

  Text Read(const cv::Mat& page, const Corners& line, const RunOptions& limits) const;

 private:
  std::vector<Frame> FramesOf(const cv::Mat& window, const RunOptions& limits) const;

  Model model_;
  Colors colors_;
  int height_;
  std::vector<std::string> alphabet_;
};

// The options for a model that runs on one line at a time.
ModelOptions OnOneThread(ModelOptions options);

}  // namespace skiff::tasks
