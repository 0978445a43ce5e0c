#include "executor/tasks/text_boxes.h"

#include <algorithm>
#include <clipper.hpp>
#include <span>

namespace skiff::tasks {
namespace {

using Contour = std::vector<cv::Point>;

constexpr float kMinCoreSide = 3;
constexpr float kMinBoxSide = 5;

float ShortSide(const cv::RotatedRect& rectangle) {
  return std::min(rectangle.size.width, rectangle.size.height);
}

Corners CornersOf(const cv::RotatedRect& rectangle) {
  Corners c;
  rectangle.points(c.data());
  std::ranges::stable_sort(c, {}, &cv::Point2f::x);
  if (c[0].y >= c[1].y) std::swap(c[0], c[1]);
  if (c[2].y >= c[3].y) std::swap(c[2], c[3]);
  return {c[0], c[2], c[3], c[1]};
}

// Drops the fractions, as PaddleOCR does both for scoring and for Clipper.
Contour Truncated(const Corners& corners) {
  Contour contour;
  for (const cv::Point2f corner : corners)
    contour.emplace_back(static_cast<int>(corner.x), static_cast<int>(corner.y));
  return contour;
}

float MeanWithin(const cv::Mat& map, const Contour& outline) {
  const cv::Rect bounds = cv::boundingRect(outline) & cv::Rect({}, map.size());
  cv::Mat inside(bounds.size(), CV_8U, cv::Scalar(0));
  cv::fillPoly(inside, std::vector{outline}, 1, cv::LINE_8, 0, -bounds.tl());
  return static_cast<float>(cv::mean(map(bounds), inside)[0]);
}

// Undoes the shrinking that the detector was trained with.
Contour Unclip(const Corners& core, double ratio) {
  ClipperLib::Path path;
  for (const cv::Point point : Truncated(core)) path.emplace_back(point.x, point.y);
  ClipperLib::ClipperOffset offset;
  offset.AddPath(path, ClipperLib::jtRound, ClipperLib::etClosedPolygon);
  ClipperLib::Paths grown;
  offset.Execute(grown, cv::contourArea(core) * ratio / cv::arcLength(core, /*closed=*/true));
  Contour outline;
  for (const ClipperLib::Path& part : grown) {
    for (const ClipperLib::IntPoint point : part)
      outline.emplace_back(static_cast<int>(point.X), static_cast<int>(point.Y));
  }
  return outline;
}

}  // namespace

std::vector<TextBox> FindTextBoxes(const cv::Mat& probabilities, const DbOptions& options) {
  cv::Mat cores;
  cv::compare(probabilities, options.pixel_threshold, cores, cv::CMP_GT);
  if (options.dilate) cv::dilate(cores, cores, cv::Mat(2, 2, CV_8U, cv::Scalar(1)));
  std::vector<Contour> contours;
  cv::findContours(cores, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  if (std::ssize(contours) > options.max_candidates) contours.resize(options.max_candidates);

  std::vector<TextBox> boxes;
  for (const Contour& contour : contours) {
    const cv::RotatedRect around_core = cv::minAreaRect(contour);
    if (ShortSide(around_core) < kMinCoreSide) continue;
    const Corners core = CornersOf(around_core);
    const float score =
        MeanWithin(probabilities, options.scores_contour ? contour : Truncated(core));
    if (!(score >= options.box_threshold)) continue;
    const Contour grown = Unclip(core, options.unclip_ratio);
    if (grown.empty()) continue;
    const cv::RotatedRect box = cv::minAreaRect(grown);
    if (ShortSide(box) >= kMinBoxSide) boxes.push_back({CornersOf(box), score});
  }
  return boxes;
}

cv::Mat ProbabilityMap(const LoDTensor& output) {
  const Dims& dims = output.dims();
  Require(output.dtype() == DType::kFloat32 && dims.size() == 4 && dims[0] == 1 && dims[1] == 1 &&
              output.numel() > 0,
          "the model gives {}, but a text detector gives float32[1, 1, height, width]",
          output.meta());
  return MatOver(output, dims[2], dims[3], CV_32F);
}

}  // namespace skiff::tasks
