#include "executor/tasks/ocr/recognizer.h"

#include <algorithm>
#include <cmath>

namespace skiff::tasks {
namespace {

// Widths are padded to multiples of this, so that few shapes need a plan.
constexpr int kWidthStep = 32;
constexpr int kMinWidth = 96;
// A longer line is read in overlapping windows. PP-OCR is trained on short lines, and its attention
// takes time and memory in the square of the width.
constexpr int kWindow = 1280;
constexpr int kOverlap = 192;

int PaddedWidth(int width) {
  return std::max((width + kWidthStep - 1) / kWidthStep * kWidthStep, kMinWidth);
}

// Appends a window whose first frame is frame `start` of the line. The seam is the frame nearest to
// the middle of the overlap at which both see a blank, so that no character is lost or doubled.
void Stitch(std::vector<Frame>& line, std::span<const Frame> window, int64_t start) {
  const int64_t overlap = std::min(std::ssize(line) - start, std::ssize(window));
  const int64_t middle = std::max<int64_t>(overlap / 2, 0);
  int64_t seam = middle;
  double best = -HUGE_VAL;
  for (int64_t t = 0; t < overlap; ++t) {
    const Frame& left = line[start + t];
    const double blank =
        left.id == 0 && window[t].id == 0 ? left.probability * window[t].probability : 0;
    const double merit =
        blank - static_cast<double>(std::abs(t - middle)) / static_cast<double>(overlap);
    if (merit > best) std::tie(best, seam) = std::pair(merit, t);
  }
  line.resize(start + seam, {0, 1});
  line.insert(line.end(), window.begin() + seam, window.end());
}

}  // namespace

cv::Mat Rectify(const cv::Mat& page, const Corners& line, int height) {
  const cv::Point2d along = line[1] - line[0];
  const cv::Point2d down = line[3] - line[0];
  const cv::Size size(std::max(cvRound(height * cv::norm(along) / cv::norm(down)), 1), height);
  // Large text is sampled more finely and then averaged, so that thin strokes survive.
  const int fineness = std::clamp(static_cast<int>(cv::norm(down) / height), 1, 4);
  const cv::Size fine = size * fineness;
  const cv::Point2d x = along / fine.width;
  const cv::Point2d y = down / fine.height;
  const cv::Point2d origin = cv::Point2d(line[0]) + (x + y) / 2 - cv::Point2d(0.5, 0.5);
  // Linear sampling blurs enough for the recogniser to lose most spaces.
  cv::Mat crop;
  cv::warpAffine(page, crop, cv::Matx23d(x.x, y.x, origin.x, x.y, y.y, origin.y), fine,
                 cv::INTER_CUBIC | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
  if (fineness > 1) cv::resize(crop, crop, size, 0, 0, cv::INTER_AREA);
  return crop;
}

ModelOptions OnOneThread(ModelOptions options) {
  options.execution.threads = 1;
  return options;
}

LineRecognizer::LineRecognizer(const OcrOptions& options)
    : model_(options.load(options.rec, OnOneThread(options.model))) {
  TaskConfig config = TextConfig(options.rec, model_, Task::kText);
  colors_ = ColorsOf(config);
  height_ = LineShapeOf(config).size.height;
  Require(height_ <= 256, "the recogniser takes lines {} pixels high, expected at most 256",
          height_);
  if (!options.alphabet.empty()) config.labels = ReadAlphabet(options.alphabet);
  alphabet_ = Within("OcrOptions::rec", [&] {
    return FitAlphabet(config.labels.names.empty()
                           ? FindAlphabet(FolderOf(options.rec), model_, "OcrOptions::alphabet")
                           : config.labels,
                       model_);
  });
}

Text LineRecognizer::Read(const cv::Mat& page, const Corners& line,
                          const RunOptions& limits) const {
  const cv::Mat crop = Rectify(page, line, height_);
  // The windows are equally wide, but for the last.
  const int windows = std::max((crop.cols - kOverlap - 1) / (kWindow - kOverlap), 0) + 1;
  const int width = PaddedWidth((crop.cols + (windows - 1) * kOverlap + windows - 1) / windows);
  std::vector<Frame> frames;
  for (int left = 0, right = 0; right < crop.cols; left += width - kOverlap) {
    right = std::min(left + width, crop.cols);
    const std::vector<Frame> window = FramesOf(crop.colRange(left, right), limits);
    Stitch(frames, window, left * std::ssize(window) / PaddedWidth(right - left));
  }
  Text read = DecodeFrames(frames, alphabet_);
  read.text.erase(read.text.find_last_not_of(' ') + 1);
  read.text.erase(0, read.text.find_first_not_of(' '));
  return read;
}

std::vector<Frame> LineRecognizer::FramesOf(const cv::Mat& window, const RunOptions& limits) const {
  const LoDTensor input = ToInput(window, colors_, PaddedWidth(window.cols));
  return BestFrames(model_.Run({{ImageInput(model_).name, input}}, limits).front(),
                    alphabet_.size());
}

}  // namespace skiff::tasks
