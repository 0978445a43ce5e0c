#include "executor/tasks/ocr/detector.h"

#include <algorithm>
#include <cmath>

#include "executor/tasks/ocr/layout.h"

namespace skiff::tasks {
namespace {

constexpr int kStride = 32;
// A frame gives text that touches an edge the surroundings that the detector expects.
constexpr int kFrame = 16;
// The most pixels of one run, which bounds the memory. It is an A4 page at 200 dpi.
constexpr double kRunPixels = 4e6;
// A larger image goes in bands, which overlap by twice this.
constexpr int kBandMargin = 96;
// The detector begins to lose lines whose boxes are thinner than this.
constexpr double kThinLine = 16;
// It splits the lines whose boxes are thicker than this.
constexpr double kThickLine = 100;
constexpr double kGoodLine = 32;

int ToStride(double pixels) {
  return std::max(static_cast<int>(std::lround(pixels / kStride)), 1) * kStride;
}

// The mean of the outermost pixels.
cv::Scalar EdgeColor(const cv::Mat& image) {
  const cv::Scalar sum = cv::sum(image.row(0)) + cv::sum(image.row(image.rows - 1)) +
                         cv::sum(image.col(0)) + cv::sum(image.col(image.cols - 1));
  return sum / (2.0 * (image.rows + image.cols));
}

// The thickness of the median line, by length.
double TypicalThickness(std::vector<Corners> lines) {
  std::ranges::sort(lines, {}, Thickness);
  double rest = 0;
  for (const Corners& line : lines) rest += Length(line) / 2;
  for (const Corners& line : lines) {
    if ((rest -= Length(line)) <= 0) return Thickness(line);
  }
  return 0;
}

}  // namespace

LineDetector::LineDetector(const OcrOptions& options)
    : model_(options.load(options.det, options.model)), scale_(options.scale) {
  const TaskConfig config = TextConfig(options.det, model_, Task::kTextBoxes);
  const Dims& dims = model_.outputs().at(0).dims;
  Require(dims.size() == 4 && dims[1] <= 1 && model_.inputs().size() == 1,
          "OcrOptions::det is not a text detector, which gives float32[?, 1, ?, ?] for a picture");
  colors_ = ColorsOf(config);
  db_ = config.db;
  db_.max_candidates = INT32_MAX;  // A dense page would lose the lines beyond the limit.
  // PaddleOCR's defaults lose faint lines, and crop so tightly that the recogniser drops spaces.
  if (FindConfig(options.det).empty())
    std::tie(db_.box_threshold, db_.unclip_ratio) = std::pair(0.5, 2.2);
}

std::vector<Corners> LineDetector::Detect(const cv::Mat& page, const RunOptions& limits) const {
  if (scale_ > 0) return DetectAt(page, scale_, limits);
  const double fitting = std::sqrt(kRunPixels / static_cast<double>(page.total()));
  const double first = std::min(fitting, 1.0);
  std::vector<Corners> lines = DetectAt(page, first, limits);

  // A second look is needed if the text proves too small or too large, or if none was found.
  const double thickness = TypicalThickness(lines) * first;
  if (thickness >= kThinLine && thickness <= kThickLine) return lines;
  const double wanted = lines.empty() ? 2 : std::min(kGoodLine / thickness, 3.0);
  std::vector<Corners> again = DetectAt(page, std::min(first * wanted, 2 * fitting), limits);
  return again.empty() ? lines : again;
}

std::vector<Corners> LineDetector::DetectAt(const cv::Mat& page, double scale,
                                            const RunOptions& limits) const {
  const cv::Size2d wanted = cv::Size2d(page.size()) * scale;
  if (wanted.area() > 64 * kRunPixels) {
    Fail(ErrorKind::kMemory, "OcrOptions::scale would make {:.0f} by {:.0f} pixels", wanted.width,
         wanted.height);
  }
  const cv::Size size(std::max(cv::Size(wanted).width, 1), std::max(cv::Size(wanted).height, 1));
  cv::Mat image = page;
  if (size != page.size())
    cv::resize(page, image, size, 0, 0, scale < 0.5 ? cv::INTER_AREA : cv::INTER_LINEAR);
  const auto framing = [](int side) {
    return (side + 2 * kFrame + kStride - 1) / kStride * kStride;
  };
  const cv::Size padded(framing(size.width), framing(size.height));
  const cv::Point corner((padded.width - size.width) / 2, (padded.height - size.height) / 2);
  cv::Mat framed(padded, CV_8UC3, EdgeColor(image));
  image.copyTo(framed({corner, size}));

  std::vector<Corners> lines;
  for (TextBox& box : FindTextBoxes(Probabilities(framed, limits), db_)) {
    for (cv::Point2f& point : box.corners) {
      // A contour names pixels, whose centres are half a pixel further on.
      point = cv::Point2d((point.x + 0.5 - corner.x) * page.cols / size.width,
                          (point.y + 0.5 - corner.y) * page.rows / size.height);
    }
    lines.push_back(box.corners);
  }
  return lines;
}

cv::Mat LineDetector::Probabilities(const cv::Mat& image, const RunOptions& limits) const {
  const int band = std::max(ToStride(1.1 * kRunPixels / image.cols), 4 * kBandMargin);
  cv::Mat whole(image.size(), CV_32F);
  for (int done = 0; done < image.rows;) {
    const int bottom = std::min(std::max(done - kBandMargin, 0) + band, image.rows);
    const int top = std::max(bottom - band, 0);
    const cv::Mat part = image.rowRange(top, bottom);
    const LoDTensor output =
        model_.Run({{model_.inputs()[0].name, ToInput(part, colors_, part.cols)}}, limits).front();
    const cv::Mat map = ProbabilityMap(output);
    Require(map.size() == part.size(), "the detector gives {} for {} by {} pixels", output.meta(),
            part.cols, part.rows);
    const int end = bottom == image.rows ? bottom : bottom - kBandMargin;
    map.rowRange(done - top, end - top).copyTo(whole.rowRange(done, end));
    done = end;
  }
  return whole;
}

}  // namespace skiff::tasks
