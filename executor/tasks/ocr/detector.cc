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
// A long picture, such as a screenshot of a web page, keeps up to this width.
constexpr double kFullWidth = 1600;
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

// The line of median thickness, by length.
Corners TypicalLine(std::vector<Corners> lines) {
  std::ranges::sort(lines, {}, Thickness);
  double rest = 0;
  for (const Corners& line : lines) rest += Length(line) / 2;
  return *std::ranges::find_if(lines,
                               [&](const Corners& line) { return (rest -= Length(line)) <= 0; });
}

bool Holds(const Corners& outer, const Corners& inner) {
  return cv::pointPolygonTest(outer, (inner[0] + inner[2]) / 2, /*measureDist=*/false) >= 0;
}

// Joins two looks at a page. The fine one breaks large text into pieces, and the coarse one loses
// small text or runs it together.
std::vector<Corners> Merged(const std::vector<Corners>& fine, double fine_scale,
                            const std::vector<Corners>& coarse) {
  std::vector<Corners> lines;
  for (const Corners& line : coarse) {
    const auto meets = [&](const Corners& other) {
      return Holds(line, other) || Holds(other, line);
    };
    const auto is_small_line_inside = [&](const Corners& other) {
      return Holds(line, other) && Length(other) > 4 * Thickness(other) &&
             3 * Thickness(other) < Thickness(line);
    };
    const bool is_large = Thickness(line) * fine_scale > 0.7 * kThickLine &&
                          std::ranges::count_if(fine, is_small_line_inside) < 2;
    if (is_large || std::ranges::none_of(fine, meets)) lines.push_back(line);
  }
  const std::vector<Corners> taken = lines;
  std::ranges::copy_if(fine, std::back_inserter(lines), [&](const Corners& piece) {
    return std::ranges::none_of(taken, [&](const Corners& line) { return Holds(line, piece); });
  });
  return lines;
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
  const double first =
      std::min(std::max(fitting, kFullWidth / std::min(page.cols, page.rows)), 1.0);
  const double finest = 2 * std::max(fitting, first / 2);
  std::vector<Corners> lines = DetectAt(page, first, limits);
  if (lines.empty()) return DetectAt(page, std::min(2 * first, finest), limits);

  // Another look is needed if the text proves too small or too large. Where the page was shrunk, a
  // thick and short box may be a paragraph of small text.
  const Corners typical = TypicalLine(lines);
  const double thickness = Thickness(typical) * first;
  const double wanted = first * std::min(kGoodLine / thickness, 3.0);
  if (thickness < kThinLine) {
    const double finer = std::min(wanted, finest);
    return finer > first ? Merged(DetectAt(page, finer, limits), finer, lines) : lines;
  }
  if (thickness <= kThickLine) return lines;
  lines = Merged(lines, first, DetectAt(page, wanted, limits));
  const double finer = std::min(finest, 1.0);
  const bool may_be_paragraph = finer > first && Length(typical) < 3 * Thickness(typical);
  return may_be_paragraph ? Merged(DetectAt(page, finer, limits), finer, lines) : lines;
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
