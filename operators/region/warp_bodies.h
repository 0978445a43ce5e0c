// The bodies of the operators that sample a box at points which follow no regular grid.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "operators/common/image.h"

namespace skiff::ops {

// A point among four pixels of a plane. It is clamped to the plane, and must not be NaN.
struct BilinearPoint {
  SKIFF_HOST_DEVICE BilinearPoint(const Image& image, double x, double y) {
    x = std::min(std::max(x, 0.0), static_cast<double>(image.width - 1));
    y = std::min(std::max(y, 0.0), static_cast<double>(image.height - 1));
    const auto column = static_cast<int64_t>(x);
    const auto row = static_cast<int64_t>(y);
    across = x - static_cast<double>(column);
    down = y - static_cast<double>(row);
    corner = row * image.width + column;
    right = across > 0 ? 1 : 0;
    below = down > 0 ? image.width : 0;
  }

  template <typename T>
  SKIFF_HOST_DEVICE double Read(const T* plane) const {
    const T* at = plane + corner;
    return (1 - down) * ((1 - across) * at[0] + across * at[right]) +
           down * ((1 - across) * at[below] + across * at[below + right]);
  }

  // The derivative of `Read` in x or in y. As in Paddle, it is zero at a whole coordinate.
  template <typename T>
  SKIFF_HOST_DEVICE double Slope(const T* plane, bool in_x) const {
    const T* at = plane + corner;
    const int64_t along = in_x ? right : below;
    const int64_t aside = in_x ? below : right;
    const double share = in_x ? down : across;
    return (1 - share) * (at[along] - at[0]) + share * (at[aside + along] - at[aside]);
  }

  // The transpose of `Read`.
  template <typename T>
  SKIFF_HOST_DEVICE void Add(double value, T* plane) const {
    T* at = plane + corner;
    at[0] += static_cast<T>(value * (1 - down) * (1 - across));
    at[right] += static_cast<T>(value * (1 - down) * across);
    at[below] += static_cast<T>(value * down * (1 - across));
    at[below + right] += static_cast<T>(value * down * across);
  }

  int64_t corner, right, below;  // the top left pixel, and the steps from it to its neighbours
  double across, down;
};

// The bins of deformable_psroi_pooling. Each pair of members is for x, and then y.
struct DeformableBins {
  Image in, out;
  std::array<int64_t, 2> groups, parts;
  int64_t samples;  // along each side of a bin
  int64_t classes;  // of output channels, each with its own offsets
  float scale, trans_std;

  SKIFF_HOST_DEVICE int64_t ChannelOf(const Image::Position& bin) const {
    return (bin.c * groups[1] + bin.y * groups[1] / out.height) * groups[0] +
           bin.x * groups[0] / out.width;
  }

  // The index in Trans of a bin's offset along an axis. The division is in T, as in Paddle.
  template <typename T>
  SKIFF_HOST_DEVICE int64_t OffsetOf(const Image::Position& bin, int axis) const {
    const auto part = [](int64_t at, int64_t bins, int64_t count) {
      const T share = static_cast<T>(at) / static_cast<T>(bins);
      return std::min(static_cast<int64_t>(share * static_cast<T>(count)), count - 1);
    };
    const int64_t plane = (bin.n * classes + bin.c / (out.channels / classes)) * 2 + axis;
    return (plane * parts[1] + part(bin.y, out.height, parts[1])) * parts[0] +
           part(bin.x, out.width, parts[0]);
  }

  template <typename T>
  SKIFF_HOST_DEVICE double SizeOfBox(const T* box, int axis) const {
    return std::max((std::round(box[axis + 2]) + 1.0 - std::round(box[axis])) * scale, 0.1);
  }

  // Calls `function(point)` for each sample of a bin that is on the map, and returns their number.
  template <typename T, typename Function>
  SKIFF_HOST_DEVICE int64_t ForEachSample(const Image::Position& bin, const T* boxes,
                                          const T* offsets, const Function& function) const {
    const T* box = boxes + 4 * bin.n;
    std::array<double, 2> first{};
    std::array<double, 2> step{};
    for (int axis = 0; axis < 2; ++axis) {
      const auto bins = static_cast<double>(axis == 0 ? out.width : out.height);
      double share = static_cast<double>(axis == 0 ? bin.x : bin.y) / bins;
      if (offsets != nullptr) share += double{trans_std} * offsets[OffsetOf<T>(bin, axis)];
      first[axis] = double{scale} * std::round(box[axis]) - 0.5 + share * SizeOfBox(box, axis);
      step[axis] = SizeOfBox(box, axis) / bins / static_cast<double>(samples);
    }
    const auto is_on_map = [](double at, int64_t extent) {
      return at >= -0.5 && at <= static_cast<double>(extent) - 0.5;
    };
    int64_t count = 0;
    for (int64_t row = 0; row < samples; ++row) {
      const double y = first[1] + static_cast<double>(row) * step[1];
      for (int64_t column = 0; is_on_map(y, in.height) && column < samples; ++column) {
        const double x = first[0] + static_cast<double>(column) * step[0];
        if (!is_on_map(x, in.width)) continue;
        function(BilinearPoint(in, x, y));
        ++count;
      }
    }
    return count;
  }
};

struct DeformablePoolBody : DeformableBins {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* result, T* counts, const T* x, const T* boxes,
                                    const T* offsets, const int64_t* images) const {
    const Image::Position bin = out.Locate(i);
    const T* plane = x + in.Offset(images[bin.n], ChannelOf(bin), 0, 0);
    double sum = 0;
    const auto count = static_cast<double>(ForEachSample(
        bin, boxes, offsets, [&](const BilinearPoint& point) { sum += point.Read(plane); }));
    result[i] = static_cast<T>(count > 0 ? sum / count : 0);
    if (counts != nullptr) counts[i] = static_cast<T>(count);
  }
};

// Adds to the planes that one output channel of one image reads, so that the sums have a fixed
// order.
struct DeformableMapGradBody : DeformableBins {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* d_out, const T* boxes,
                                    const T* offsets, const int64_t* starts) const {
    const int64_t image = i / out.channels;
    for (Image::Position bin{starts[image], i % out.channels, 0, 0}; bin.n < starts[image + 1];
         out.Advance(bin)) {
      const auto count =
          static_cast<double>(ForEachSample(bin, boxes, offsets, [](const BilinearPoint&) {}));
      const T d = d_out[out.Offset(bin.n, bin.c, bin.y, bin.x)];
      T* plane = d_x + in.Offset(image, ChannelOf(bin), 0, 0);
      ForEachSample(bin, boxes, offsets,
                    [&](const BilinearPoint& point) { point.Add(d / count, plane); });
    }
  }
};

// Adds to the offsets of one box along one axis.
struct DeformableOffsetGradBody : DeformableBins {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_offsets, const T* d_out, const T* x,
                                    const T* boxes, const T* offsets, const int64_t* images) const {
    const int64_t box = i / 2;
    const auto axis = static_cast<int>(i % 2);
    for (int64_t at = out.Offset(box, 0, 0, 0); at < out.Offset(box + 1, 0, 0, 0); ++at) {
      const Image::Position bin = out.Locate(at);
      const T* plane = x + in.Offset(images[box], ChannelOf(bin), 0, 0);
      double sum = 0;
      const int64_t count = ForEachSample(bin, boxes, offsets, [&](const BilinearPoint& point) {
        sum += point.Slope(plane, axis == 0);
      });
      if (count == 0) continue;
      d_offsets[OffsetOf<T>(bin, axis)] +=
          static_cast<T>(sum / static_cast<double>(count) * d_out[at] * trans_std *
                         SizeOfBox(boxes + 4 * box, axis));
    }
  }
};

// The homography from the output of roi_perspective_transform onto a quadrilateral. It fills the
// output's height, and as much of its width as keeps the aspect ratio.
class Homography {
 public:
  template <typename T>
  SKIFF_HOST_DEVICE Homography(const T* corners, float scale, const Image& out) {
    for (int k = 0; k < 4; ++k) {
      x_[k] = double{scale} * corners[2 * k];
      y_[k] = double{scale} * corners[2 * k + 1];
    }
    const auto side = [&](int a, int b) { return std::hypot(x_[a] - x_[b], y_[a] - y_[b]); };
    const auto last_row = static_cast<double>(std::max<int64_t>(out.height - 1, 1));
    const double wide =
        std::round((side(0, 1) + side(2, 3)) * last_row / (side(1, 2) + side(3, 0)));
    const double last_column = std::fmax(std::fmin(wide, static_cast<double>(out.width - 1)), 1.0);

    // Heckbert's mapping of the unit square, with Paddle's guard against a determinant of zero.
    const double skew_x = x_[0] - x_[1] + x_[2] - x_[3];
    const double skew_y = y_[0] - y_[1] + y_[2] - y_[3];
    const double determinant =
        (x_[1] - x_[2]) * (y_[3] - y_[2]) - (x_[3] - x_[2]) * (y_[1] - y_[2]) + 1e-5;
    const double g = (skew_x * (y_[3] - y_[2]) - skew_y * (x_[3] - x_[2])) / determinant;
    const double h = (skew_y * (x_[1] - x_[2]) - skew_x * (y_[1] - y_[2])) / determinant;
    const auto set_row = [&](int row, double origin, double right, double bottom) {
      matrix_[3 * row] = ((1 + g) * right - origin) / last_column;
      matrix_[3 * row + 1] = ((1 + h) * bottom - origin) / last_row;
      matrix_[3 * row + 2] = origin;
    };
    set_row(0, x_[0], x_[1], x_[3]);
    set_row(1, y_[0], y_[1], y_[3]);
    set_row(2, 1, 1, 1);
  }

  SKIFF_HOST_DEVICE const std::array<double, 9>& matrix() const { return matrix_; }

  // Calls `function(point)` if an output pixel falls within both the quadrilateral and the map,
  // and returns whether it does.
  template <typename Function>
  SKIFF_HOST_DEVICE bool Sample(const Image& in, int64_t row, int64_t column,
                                const Function& function) const {
    const auto times_row = [&](int k) {
      return matrix_[3 * k] * static_cast<double>(column) +
             matrix_[3 * k + 1] * static_cast<double>(row) + matrix_[3 * k + 2];
    };
    const auto is_on_map = [](double at, int64_t extent) {
      return at >= kMargin - 0.5 && at <= static_cast<double>(extent) - 0.5 - kMargin;
    };
    const double x = times_row(0) / times_row(2);
    const double y = times_row(1) / times_row(2);
    if (!is_on_map(x, in.width) || !is_on_map(y, in.height) || !Encloses(x, y)) return false;
    function(BilinearPoint(in, x, y));
    return true;
  }

 private:
  // A point that is this close to a line is on it.
  static constexpr double kMargin = 1e-4;

  // A point is enclosed if it is on an edge, or an odd number of edges pass to its right.
  SKIFF_HOST_DEVICE bool Encloses(double x, double y) const {
    const auto is_between = [](double at, double a, double b) {
      return at > std::min(a, b) - kMargin && at < std::max(a, b) + kMargin;
    };
    bool inside = false;
    for (int a = 3, b = 0; b < 4; a = b++) {
      if (!is_between(y, y_[a], y_[b])) continue;
      if (std::abs(y_[a] - y_[b]) < kMargin) {
        if (is_between(x, x_[a], x_[b])) return true;
        continue;
      }
      const double crossing = x_[a] + (y - y_[a]) * (x_[b] - x_[a]) / (y_[b] - y_[a]);
      if (std::abs(crossing - x) < kMargin) return true;
      if (crossing > x && y >= std::min(y_[a], y_[b]) + kMargin) inside = !inside;
    }
    return inside;
  }

  std::array<double, 4> x_{}, y_{};
  std::array<double, 9> matrix_{};
};

struct Perspective {
  Image in, out;
  float scale;
};

// Computes every channel of one pixel of one box.
struct PerspectiveBody : Perspective {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* result, int32_t* mask, T* matrices, const T* x,
                                    const T* boxes, const int64_t* images) const {
    const int64_t pixels = out.height * out.width;
    const int64_t box = i / pixels;
    const Homography homography(boxes + 8 * box, scale, out);
    T* first = result + out.Offset(box, 0, 0, 0) + i % pixels;
    const bool sampled = homography.Sample(
        in, i % pixels / out.width, i % out.width, [&](const BilinearPoint& point) {
          for (int64_t c = 0; c < in.channels; ++c)
            first[c * pixels] = static_cast<T>(point.Read(x + in.Offset(images[box], c, 0, 0)));
        });
    for (int64_t c = 0; !sampled && c < in.channels; ++c) first[c * pixels] = 0;
    if (mask != nullptr) mask[i] = sampled ? 1 : 0;
    for (int k = 0; matrices != nullptr && i % pixels == 0 && k < 9; ++k)
      matrices[9 * box + k] = static_cast<T>(homography.matrix()[k]);
  }
};

// Adds to one plane of the map, so that the sums have a fixed order.
struct PerspectiveGradBody : Perspective {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* d_out, const T* boxes,
                                    const int64_t* starts) const {
    T* plane = d_x + i * in.height * in.width;
    for (int64_t box = starts[i / in.channels]; box < starts[i / in.channels + 1]; ++box) {
      const Homography homography(boxes + 8 * box, scale, out);
      const T* d = d_out + out.Offset(box, i % in.channels, 0, 0);
      for (int64_t pixel = 0; pixel < out.height * out.width; ++pixel) {
        homography.Sample(in, pixel / out.width, pixel % out.width,
                          [&](const BilinearPoint& point) { point.Add(d[pixel], plane); });
      }
    }
  }
};

}  // namespace skiff::ops
