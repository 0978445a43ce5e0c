// Light random changes to a training picture. Nothing is mirrored, since that changes the meaning
// of text and of many classes.

#pragma once

#include "executor/tasks/opencv.h"

namespace skiff::train {

struct Distortion {
  double degrees = 0;  // the most rotation, either way
  double zoom = 0;     // the most by which the logarithm of the scale changes
  double stretch = 0;  // the same for the width alone
  double shift = 0;    // as a share of the shorter side
};

// The random choices for one picture in one epoch.
class Augmenter {
 public:
  // If it is not `enabled`, only `Uniform` is random.
  Augmenter(uint64_t seed, bool enabled) : random_(seed), enabled_(enabled) {}

  bool enabled() const { return enabled_; }
  double Uniform(double low, double high) { return random_.uniform(low, high); }
  double Within(double most) { return enabled_ ? Uniform(-most, most) : 0; }

  // Takes `from` to the middle of a picture of this size, at about this scale.
  cv::Matx23d Transform(const Distortion& most, cv::Point2d from, cv::Size size,
                        cv::Vec2d scale = {1, 1});

  // Changes the brightness, the contrast and the tint, and sometimes adds blur or noise.
  void ChangeLook(cv::Mat& picture);

 private:
  cv::RNG random_;
  bool enabled_;
};

cv::Point2d CenterOf(cv::Size size);

// Beyond the picture, its edge is repeated.
cv::Mat Warped(const cv::Mat& picture, const cv::Matx23d& transform, cv::Size size,
               int interpolation = cv::INTER_LINEAR);

}  // namespace skiff::train
