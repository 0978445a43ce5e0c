#include "executor/tasks/ocr/direction.h"

#include <algorithm>

#include "executor/tasks/ocr/recognizer.h"

namespace skiff::tasks {
namespace {

// The size that PP-OCR's first classifier takes, which comes with no file to say so.
constexpr int kPieceHeight = 48;
constexpr int kPieceWidth = 192;

Predictor LoadDirections(const OcrOptions& options) {
  PredictorOptions given{.model = OnOneThread(options.model), .top_k = 2, .load = options.load};
  if (FindConfig(options.cls).empty())
    given.preprocessing = {Task::kClasses, kPieceWidth, kPieceHeight, {0.5F}, {0.5F}, /*bgr=*/true};
  Predictor predictor(options.cls, given);
  const Dims& dims = predictor.model().outputs().front().dims;
  Require(predictor.task() == Task::kClasses && dims.size() == 2 && dims[1] == 2,
          "OcrOptions::cls is not a classifier of two directions, which gives float32[?, 2]");
  return predictor;
}

}  // namespace

DirectionClassifier::DirectionClassifier(const OcrOptions& options)
    : predictor_(LoadDirections(options)) {}

float DirectionClassifier::UpsideDown(const cv::Mat& page, const Corners& line,
                                      const RunOptions& limits) const {
  // Squeezing a long line would blur its characters, so the classifier gets a piece of its middle.
  const cv::Point2f along = line[1] - line[0];
  const double share = cv::norm(line[3] - line[0]) * kPieceWidth / kPieceHeight / cv::norm(along);
  const cv::Point2f cut = along * std::max((1 - share) / 2, 0.0);
  const cv::Mat piece =
      Rectify(page, {line[0] + cut, line[1] - cut, line[2] - cut, line[3] + cut}, kPieceHeight);
  const Result result = predictor_.Predict(
      LoDTensor::Borrow(DType::kUint8, {piece.rows, piece.cols, 3}, piece.data), limits);
  const auto& classes = std::get<std::vector<Class>>(result);
  const auto turned = std::ranges::find(classes, 1, &Class::id);
  return turned != classes.end() ? turned->score : 0;
}

}  // namespace skiff::tasks
