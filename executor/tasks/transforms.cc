#include "executor/tasks/transforms.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace skiff::tasks {
namespace {

// A thin picture grows without bound when its short side is scaled up. This is 400 MB of floats.
constexpr double kMaxInputPixels = 1 << 25;

cv::Mat Filtered(const cv::Mat& image, cv::Size size, data::Filter filter) {
  if (size == image.size()) return image;
  const cv::Mat dense = image.isContinuous() ? image : image.clone();
  cv::Mat result(size, CV_8UC3);
  data::ResizeAntialiased(dense.data, {dense.cols, dense.rows}, result.data,
                          {size.width, size.height}, filter);
  return result;
}

// Each step replaces `image` with a new matrix, and never writes to the old one.
struct Stepper {
  cv::Size Checked(cv::Size2d size) const {
    // Python's round() goes to the even neighbour too.
    const double width = std::max(1.0, std::nearbyint(size.width));
    const double height = std::max(1.0, std::nearbyint(size.height));
    if (width * height > std::max(kMaxInputPixels, static_cast<double>(image.total()))) {
      Fail(ErrorKind::kMemory,
           "the model's preprocessing would make {} by {} pixels of its {} by {}", width, height,
           geometry.original.width, geometry.original.height);
    }
    return {static_cast<int>(width), static_cast<int>(height)};
  }

  void operator()(const Resize& resize) {
    const Scaling scaling = resize.rule(image.size());
    const cv::Size size = Checked(scaling.size);
    const bool by_factor = scaling.factor && std::min(size.width, size.height) > 1;
    const cv::Vec2d scale =
        by_factor ? cv::Vec2d::all(*scaling.factor)
                  : cv::Vec2d(1.0 * size.width / image.cols, 1.0 * size.height / image.rows);
    cv::Mat resized;
    if (const auto* filter = std::get_if<data::Filter>(&resize.interpolation)) {
      Require(image.depth() == CV_8U, "Pillow's resizing must come before the normalisation");
      // Pillow changes the width first, and rounds and clips to bytes before it changes the height.
      const cv::Size halfway = Checked(cv::Size(size.width, image.rows));
      resized = Filtered(Filtered(image, halfway, *filter), size, *filter);
    } else {
      cv::resize(image, resized, by_factor ? cv::Size() : size, scale[0], scale[1],
                 std::get<int>(resize.interpolation));
    }
    geometry.factor *= scaling.size.width / image.cols;
    image = resized;
    geometry.resized = image.size();
    geometry.scale = geometry.scale.mul(scale);
    geometry.offset = {geometry.offset.x * scale[0], geometry.offset.y * scale[1]};
  }

  void operator()(const CenterCrop& crop) {
    Require(crop.size.width <= image.cols && crop.size.height <= image.rows,
            "it has {} by {} pixels where the model's preprocessing crops {} by {}", image.cols,
            image.rows, crop.size.width, crop.size.height);
    const cv::Point corner((image.cols - crop.size.width) / 2, (image.rows - crop.size.height) / 2);
    image = image({corner, crop.size});
    geometry.resized = crop.size;
    geometry.offset -= cv::Point2d(corner);
  }

  void operator()(const Pad& pad) {
    const auto padded = [&](double extent, double least) {
      return std::ceil(std::max(extent, least) / pad.stride) * pad.stride;
    };
    const cv::Size extra =
        Checked({padded(image.cols, pad.size.width), padded(image.rows, pad.size.height)}) -
        image.size();
    if (extra == cv::Size()) return;
    const cv::Size before = pad.anchor == Pad::Anchor::kTopLeft  ? cv::Size()
                            : pad.anchor == Pad::Anchor::kCenter ? extra / 2
                                                                 : extra;
    (*this)(ToFloat{});
    cv::Mat result;
    cv::copyMakeBorder(image, result, before.height, extra.height - before.height, before.width,
                       extra.width - before.width, cv::BORDER_CONSTANT | cv::BORDER_ISOLATED,
                       pad.value);
    image = result;
    geometry.offset += cv::Point2d(before.width, before.height);
  }

  void operator()(const Normalize& normalize) {
    ForEachPlane([&](cv::Mat& plane, int c) {
      plane.convertTo(plane, CV_32F, normalize.scale[c], normalize.shift[c]);
    });
  }

  void operator()(const Clip& clip) {
    ForEachPlane([&](cv::Mat& plane, int c) {
      cv::max(plane, clip.low[c], plane);
      cv::min(plane, clip.high[c], plane);
    });
  }

  void operator()(SwapRedAndBlue /*step*/) {
    cv::Mat swapped;
    cv::cvtColor(image, swapped, cv::COLOR_RGB2BGR);
    image = swapped;
  }

  void operator()(ToFloat /*step*/) {
    if (image.depth() != CV_32F) image.convertTo(image, CV_32F);
  }

  template <typename Change>
  void ForEachPlane(const Change& change) {
    std::array<cv::Mat, 3> planes;
    cv::split(image, planes.data());
    for (int c = 0; c < 3; ++c) change(planes[c], c);
    image.release();
    cv::merge(planes.data(), planes.size(), image);
  }

  cv::Mat image;
  Geometry geometry{image.size()};
};

Scaling Times(cv::Size size, double factor) {
  return {{size.width * factor, size.height * factor}};
}

}  // namespace

Normalize Normalize::Of(double unit, const cv::Scalar& mean, const cv::Scalar& stddev) {
  Normalize result;
  for (int c = 0; c < 3; ++c) {
    Require(stddev[c] != 0, "the standard deviation of channel {} is 0", c);
    result.scale[c] = unit / stddev[c];
    result.shift[c] = -mean[c] / stddev[c];
  }
  return result;
}

SizeRule Exactly(cv::Size size) {
  return [size](cv::Size /*from*/) { return Scaling{size}; };
}

SizeRule FitShortSide(double side, double max_long) {
  return [=](cv::Size from) {
    const auto [short_side, long_side] = std::minmax(from.width, from.height);
    const double factor = side / short_side;
    return Times(from,
                 std::nearbyint(factor * long_side) > max_long ? max_long / long_side : factor);
  };
}

SizeRule FitLongSide(double side) {
  return [=](cv::Size from) { return Times(from, side / std::max(from.width, from.height)); };
}

SizeRule RoundedUp(SizeRule rule, int divisor) {
  return [rule = std::move(rule), divisor](cv::Size from) {
    const auto up = [&](double side) {
      return std::ceil(std::nearbyint(side) / divisor) * divisor;
    };
    const cv::Size2d size = rule(from).size;
    return Scaling{{up(size.width), up(size.height)}};
  };
}

SizeRule ByFactor(SizeRule rule) {
  return [rule = std::move(rule)](cv::Size from) {
    const cv::Size2d size = rule(from).size;
    return Scaling{size, size.width / from.width};
  };
}

Sample Apply(std::span<const Transform> transforms, const cv::Mat& picture) {
  // A normalisation at the end is done while the channels are moved into the tensor.
  Colors last{.bgr = false, .normalize = {}};
  if (!transforms.empty() && std::holds_alternative<Normalize>(transforms.back())) {
    last.normalize = std::get<Normalize>(transforms.back());
    transforms = transforms.first(transforms.size() - 1);
  }
  Stepper stepper{picture};
  for (const Transform& transform : transforms) std::visit(stepper, transform);
  stepper.geometry.input = stepper.image.size();
  return {ToInput(stepper.image, last, stepper.image.cols), stepper.geometry};
}

LoDTensor ToInput(const cv::Mat& picture, const Colors& colors, int width) {
  const int rows = picture.rows;
  LoDTensor input(DType::kFloat32, {1, 3, rows, width});
  cv::Mat stacked = MatOver(input, int64_t{3} * rows, width, CV_32F);
  if (width > picture.cols) stacked.colRange(picture.cols, width).setTo(0);
  std::array<cv::Mat, 3> planes;
  cv::split(picture, planes.data());
  for (int c = 0; c < 3; ++c) {
    planes[colors.bgr ? 2 - c : c].convertTo(stacked({0, c * rows, picture.cols, rows}), CV_32F,
                                             colors.normalize.scale[c], colors.normalize.shift[c]);
  }
  return input;
}

}  // namespace skiff::tasks
