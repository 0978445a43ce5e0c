// The decoding of a DB text detector (Liao et al., 2020), which gives the probability that each
// pixel is in the shrunken core of a line.

#pragma once

#include <vector>

#include "executor/tasks/opencv.h"

namespace skiff::tasks {

struct DbOptions {
  double pixel_threshold = 0.3;
  double box_threshold = 0.6;  // for the mean probability of a core
  // A core grows on every side by its area times this, divided by its perimeter.
  double unclip_ratio = 1.5;
  int max_candidates = 1000;
  bool dilate = false;
  bool scores_contour = false;  // and not the rectangle around it
};

struct TextBox {
  Corners corners;  // of a rectangle: clockwise, from the upper of the two leftmost
  float score;
};

// `probabilities` is CV_32F, and the result is in its pixels.
std::vector<TextBox> FindTextBoxes(const cv::Mat& probabilities, const DbOptions& options);

// The map of a detector's output, which is [1, 1, height, width]. It shares the elements.
cv::Mat ProbabilityMap(const LoDTensor& output);

}  // namespace skiff::tasks
