// The steps that turn a picture into a model's input. Each toolkit's file is read into these.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "executor/data/raster.h"
#include "executor/tasks/opencv.h"

namespace skiff::tasks {

// What a resize asks for. A toolkit that gives OpenCV a factor in place of a size also tells the
// model that factor, which differs slightly from the ratio of the rounded sizes.
struct Scaling {
  cv::Size2d size;
  std::optional<double> factor{};
};

using SizeRule = std::function<Scaling(cv::Size)>;

// One of OpenCV's INTER_ codes, or an antialiasing filter.
using Interpolation = std::variant<int, data::Filter>;

struct Resize {
  SizeRule rule;
  Interpolation interpolation = cv::INTER_LINEAR;
};

struct CenterCrop {
  cv::Size size;
};

// Pads to at least `size`, and then to multiples of `stride`.
struct Pad {
  enum class Anchor : uint8_t { kTopLeft, kCenter, kBottomRight };

  cv::Size size{};
  int stride = 1;
  cv::Scalar value{};
  Anchor anchor = Anchor::kTopLeft;
};

// Each channel becomes value * scale + shift, in float32.
struct Normalize {
  // (value * unit - mean) / stddev
  static Normalize Of(double unit, const cv::Scalar& mean, const cv::Scalar& stddev);

  cv::Scalar scale = cv::Scalar::all(1);
  cv::Scalar shift{};
};

struct Clip {
  cv::Scalar low, high;
};

struct SwapRedAndBlue {};

// Later steps no longer round to whole numbers.
struct ToFloat {};

using Transform = std::variant<Resize, CenterCrop, Pad, Normalize, Clip, SwapRedAndBlue, ToFloat>;

// Size rules that several toolkits share. `FitShortSide` also keeps the long side within
// `max_long`.
SizeRule Exactly(cv::Size size);
SizeRule FitShortSide(double side, double max_long = HUGE_VAL);
SizeRule FitLongSide(double side);
// Rounds the sides of `rule` up to multiples of `divisor`.
SizeRule RoundedUp(SizeRule rule, int divisor);
// Resizes by the factor of a rule that keeps the aspect ratio, as `Scaling` describes.
SizeRule ByFactor(SizeRule rule);

// Where the steps have put the picture.
struct Geometry {
  cv::Size original;
  cv::Size resized = original;  // before any padding
  cv::Size input = original;
  cv::Vec2d scale{1, 1};  // of x and y, as the model is told them
  double factor = 1;      // that the steps asked for, before the width was rounded
  cv::Point2d offset{};   // of the picture's top left corner, in the input
};

struct Sample {
  LoDTensor tensor;  // float32 [1, 3, height, width]
  Geometry geometry;
};

// It never writes to `picture`. Throws if a step would make the picture unreasonably large.
Sample Apply(std::span<const Transform> transforms, const cv::Mat& picture);

// The colour steps of a text model, which sizes its pictures in a way of its own.
struct Colors {
  bool bgr = true;
  Normalize normalize;
};

// Returns [1, 3, rows, width], with zeros to the right of the picture.
LoDTensor ToInput(const cv::Mat& picture, const Colors& colors, int width);

}  // namespace skiff::tasks
