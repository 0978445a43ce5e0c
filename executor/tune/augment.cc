#include "executor/tune/augment.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace skiff::train {

cv::Matx23d Augmenter::Transform(const Distortion& most, cv::Point2d from, cv::Size size,
                                 cv::Vec2d scale) {
  const double angle = Within(most.degrees) * std::numbers::pi / 180;
  scale *= std::exp(Within(most.zoom));
  scale[0] *= std::exp(Within(most.stretch));
  const cv::Matx22d linear =
      cv::Matx22d(std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle)) *
      cv::Matx22d::diag(scale);
  const double reach = most.shift * std::min(size.width, size.height);
  const cv::Point2d shift{Within(reach), Within(reach)};
  const cv::Point2d offset = CenterOf(size) + shift - linear * from;
  return {linear(0, 0), linear(0, 1), offset.x, linear(1, 0), linear(1, 1), offset.y};
}

void Augmenter::ChangeLook(cv::Mat& picture) {
  if (!enabled_) return;
  const double contrast = 1 + Within(0.2);
  const double brightness = 128 * (1 - contrast) + Within(20);
  cv::Matx34d colors;
  for (int c = 0; c < 3; ++c) {
    colors(c, c) = contrast;
    colors(c, 3) = brightness + Within(6);
  }
  cv::transform(picture, picture, colors);
  if (Uniform(0, 1) < 0.15) cv::GaussianBlur(picture, picture, {3, 3}, Uniform(0.3, 0.8));
  if (Uniform(0, 1) < 0.25) {
    cv::Mat noise(picture.size(), CV_8SC3);
    const cv::Scalar most = cv::Scalar::all(Uniform(2, 12));
    random_.fill(noise, cv::RNG::UNIFORM, -most, most + cv::Scalar::all(1));
    cv::add(picture, noise, picture, cv::noArray(), CV_8U);
  }
}

cv::Point2d CenterOf(cv::Size size) { return {(size.width - 1) / 2.0, (size.height - 1) / 2.0}; }

cv::Mat Warped(const cv::Mat& picture, const cv::Matx23d& transform, cv::Size size,
               int interpolation) {
  cv::Mat warped;
  cv::warpAffine(picture, warped, transform, size, interpolation, cv::BORDER_REPLICATE);
  return warped;
}

}  // namespace skiff::train
