// What the readers of the toolkits' files share.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "executor/tasks/config/config.h"
#include "executor/tasks/config/yaml.h"

namespace skiff::tasks {

TaskConfig ReadInference(Settings& file);     // PaddleClas, PaddleOCR and their models in PaddleX 3
TaskConfig ReadDetection(Settings& file);     // PaddleDetection, and its models in PaddleX 3
TaskConfig ReadSegmentation(Settings& file);  // PaddleSeg, and its models in PaddleX 3
TaskConfig ReadPaddleX(Settings& file);       // PaddleX 1 and 2

// The steps that a toolkit has, by name. A reader returns what the step does, which may be nothing.
using Transforms = std::vector<Transform>;
using StepReaders = std::map<std::string, std::function<Transforms(Settings&)>, std::less<>>;

// Each step is either `{type: NAME, SETTINGS}` or `{NAME: SETTINGS}`. Throws if a step or one of
// its settings is unknown.
Transforms ReadSteps(std::vector<Settings> steps, const StepReaders& readers);

// For a step that only concerns training.
Transforms IgnoreStep(Settings& step);

// PaddleX 3 applies some steps of the other toolkits differently. Its files name their model.
std::string PaddleX3Name(Settings& file);

// An interpolation of OpenCV, by any toolkit's name or by its number.
int CvInterpolation(Settings& step, std::string_view key, const std::string& fallback = "linear");

// Scales to the largest size that fits in `size`, either way up.
SizeRule FitEitherWay(cv::Size size);

inline cv::Size WidthFirst(std::array<int, 2> extents) { return {extents[0], extents[1]}; }
inline cv::Size HeightFirst(std::array<int, 2> extents) { return {extents[1], extents[0]}; }

inline cv::Scalar ImageNetMean() { return {0.485, 0.456, 0.406}; }
inline cv::Scalar ImageNetStd() { return {0.229, 0.224, 0.225}; }

// From the settings mean and std.
Normalize ReadNormalize(Settings& step, double unit, const cv::Scalar& mean = ImageNetMean(),
                        const cv::Scalar& stddev = ImageNetStd());

// From pad_mode, which PaddleDetection and PaddleX 2 share.
Pad::Anchor ReadAnchor(Settings& step);

// PaddleOCR's rule for a text detector. `type` is "max", "min" or "resize_long".
SizeRule LimitSide(double side, const std::string& type, double max_side = 4000);

// Pixels from -1 to 1, as a recogniser takes them.
inline Normalize Centered() {
  return Normalize::Of(1.0 / 255, cv::Scalar::all(0.5), cv::Scalar::all(0.5));
}

inline constexpr int kMaxLineWidth = 3200;

}  // namespace skiff::tasks
