// Draws results on their picture.

#include <algorithm>
#include <cmath>

#include "executor/tasks/opencv.h"
#include "skiff/tasks/picture.h"

namespace skiff::tasks {
namespace {

// Steps of the golden angle keep the hues of neighbouring ids far apart.
cv::Scalar ColorOf(int64_t id) {
  const double hue = 3.6 + static_cast<double>(id) * 2.39996;
  const auto channel = [&](double third) { return 110 + 105 * std::cos(hue - third * 2.0944); };
  return {channel(0), channel(1), channel(2)};
}

// OpenCV's font has only ASCII.
bool IsAscii(const std::string& text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

template <typename T>
std::string CaptionOf(const T& item) {
  return Format("{} {:.2f}", IsAscii(item.label) ? item.label : std::to_string(item.id),
                item.score);
}

class Painter {
 public:
  explicit Painter(const cv::Mat& canvas)
      : canvas_(canvas), pen_(std::max(1.0, std::sqrt(canvas.total()) / 600)) {}

  void operator()(const std::vector<Class>& classes) {
    int bottom = 0;
    for (const Class& item : classes) bottom = Caption(CaptionOf(item), {0, bottom}, item.id, true);
  }

  void operator()(const std::vector<Box>& boxes) {
    for (const Box& box : boxes) Outline(box.corners, box.id);
    for (const Box& box : boxes) Caption(CaptionOf(box), PixelOf(box.corners[0]), box.id);
  }

  // Class 0 is usually the background, and stays as it is.
  void operator()(const Mask& mask) {
    Require(mask.ids.dims() == Dims{canvas_.rows, canvas_.cols},
            "the mask is {}, but the picture has {} by {} pixels", mask.ids.meta(), canvas_.cols,
            canvas_.rows);
    auto* pixel = canvas_.ptr<cv::Vec3b>();
    int32_t last = 0;
    cv::Scalar color;
    for (const int32_t id : mask.ids.data<int32_t>()) {
      if (id != std::exchange(last, id)) color = ColorOf(id);
      for (int c = 0; c < 3 && id != 0; ++c)
        (*pixel)[c] = static_cast<uint8_t>(((*pixel)[c] + color[c]) / 2);
      ++pixel;
    }
  }

  void operator()(const Text& /*text*/) {}  // The picture is the line itself.

  // Each line gets its number in the reading order.
  void operator()(const std::vector<Line>& lines) {
    for (const Line& line : lines) Outline(line.box, 0);
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string number = std::to_string(i + 1);
      const cv::Point corner = PixelOf(lines[i].box[0]);
      Caption(number, corner - cv::Point(SizeOf(number).width, 0), 0, true);
    }
  }

 private:
  static constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;

  static cv::Point PixelOf(Point point) { return cv::Point2f(point.x, point.y); }
  int Pens(double count) const { return static_cast<int>(std::lround(count * pen_)); }

  // Of a caption, with its margins.
  cv::Size SizeOf(const std::string& text) const {
    return cv::getTextSize(text, kFont, 0.45 * pen_, Pens(1), nullptr) + cv::Size(Pens(6), Pens(8));
  }

  void Outline(const Quad& quad, int64_t id) {
    std::vector<cv::Point> corners(quad.size());
    std::ranges::transform(quad, corners.begin(), PixelOf);
    cv::polylines(canvas_, corners, /*isClosed=*/true, ColorOf(id), Pens(1.5), cv::LINE_AA);
  }

  // It stands on `corner` or hangs from it, and is moved into the picture. Returns its bottom.
  int Caption(const std::string& text, cv::Point corner, int64_t id, bool hangs = false) {
    const cv::Size size = SizeOf(text);
    const cv::Rect area({std::max(0, std::min(corner.x, canvas_.cols - size.width)),
                         std::max(0, hangs ? corner.y : corner.y - size.height)},
                        size);
    cv::rectangle(canvas_, area, ColorOf(id), cv::FILLED);
    cv::putText(canvas_, text, {area.x + Pens(3), area.br().y - Pens(5)}, kFont, 0.45 * pen_,
                cv::Scalar::all(255), Pens(1), cv::LINE_AA);
    return area.br().y;
  }

  cv::Mat canvas_;
  double pen_;  // the unit of widths and sizes, in pixels
};

}  // namespace

LoDTensor Draw(const LoDTensor& picture, const Result& result) {
  LoDTensor canvas = picture.Clone();
  WithOpenCv([&] { std::visit(Painter(PictureMat(canvas)), result); });
  return canvas;
}

}  // namespace skiff::tasks
