#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "operators/common/arithmetic.h"

namespace skiff::ops {

// The extents of a plane or a volume, in the order of a grid point's coordinates: x, y, z.
struct Extents {
  int axes;
  std::array<int64_t, 3> size;  // 1 where unused

  SKIFF_HOST_DEVICE int64_t points() const { return size[0] * size[1] * size[2]; }
};

struct AffineMap {
  Extents grid;
  bool align_corners;
  bool planar;  // Whether each coordinate has its own plane, instead of being on the last axis.

  // Where point i of an axis lies in [-1, 1].
  SKIFF_HOST_DEVICE double Coordinate(int64_t i, int axis) const {
    const auto length = static_cast<double>(grid.size[axis]);
    if (!align_corners) return (2 * static_cast<double>(i) + 1) / length - 1;
    return length == 1 ? -1 : 2 * static_cast<double>(i) / (length - 1) - 1;
  }

  // Returns the factor of a column of Theta at a point: a coordinate, or 1 for the last column.
  SKIFF_HOST_DEVICE double Basis(int64_t point, int column) const {
    if (column == grid.axes) return 1;
    for (int axis = 0; axis < column; ++axis) point /= grid.size[axis];
    return Coordinate(point % grid.size[column], column);
  }

  // Where coordinate k of a point of grid n is stored.
  SKIFF_HOST_DEVICE int64_t Offset(int64_t n, int64_t point, int64_t k) const {
    return planar ? (n * grid.axes + k) * grid.points() + point
                  : (n * grid.points() + point) * grid.axes + k;
  }
};

// Handles one point.
struct AffineGridBody : AffineMap {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* theta, T* out) const {
    const int64_t n = i / grid.points();
    const int64_t point = i % grid.points();
    for (int k = 0; k < grid.axes; ++k) {
      const T* row = theta + (n * grid.axes + k) * (grid.axes + 1);
      double value = 0;
      for (int column = 0; column <= grid.axes; ++column)
        value += row[column] * Basis(point, column);
      out[Offset(n, point, k)] = static_cast<T>(value);
    }
  }
};

struct AffineGridGradBody : AffineMap {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_theta, const T* d_out) const {
    const int64_t row = i / (grid.axes + 1);
    const auto column = static_cast<int>(i % (grid.axes + 1));
    double sum = 0;
    for (int64_t point = 0; point < grid.points(); ++point) {
      sum += d_out[Offset(row / grid.axes, point, row % grid.axes)] * Basis(point, column);
    }
    d_theta[i] = static_cast<T>(sum);
  }
};

struct GridSampler {
  enum class Mode : uint8_t { kBilinear, kNearest };
  enum class Outside : uint8_t { kZeros, kBorder, kReflection };

  Mode mode;
  Outside outside;
  bool align_corners;
};

// A sample is a weighted sum of the pixels around its point. So is each of its derivatives.
struct GridSampling {
  template <typename T>
  struct Place {
    T pixel;
    T slope;  // the derivative of the pixel position with respect to the grid value
  };

  // The neighbouring pixels that are inside the map, with their weights.
  template <typename T>
  struct Stencil {
    std::array<int64_t, 8> offsets{};
    std::array<T, 8> weights{};
    int count = 0;

    SKIFF_HOST_DEVICE T Sample(const T* plane) const {
      T sum = 0;
      for (int k = 0; k < count; ++k) sum += weights[k] * plane[offsets[k]];
      return sum;
    }

    // Adds a sample's gradient to its pixels, which is the adjoint of sampling.
    SKIFF_HOST_DEVICE void Spread(T sample, T* plane) const {
      for (int k = 0; k < count; ++k) plane[offsets[k]] += weights[k] * sample;
    }
  };

  // A weight has one factor per axis, which is linear in that coordinate. So a derivative is a sum
  // of products that take the slopes of some factors and the values of the others. This holds the
  // coefficient for each subset of the axes.
  template <typename T>
  struct Derivative {
    std::array<T, 8> by_axes{1};

    SKIFF_HOST_DEVICE Derivative Along(const T* direction, int axes) const {
      Derivative next{{}};
      for (int set = 0; set < 1 << axes; ++set) {
        for (int axis = 0; axis < axes; ++axis) {
          if (((set >> axis) & 1) == 0)
            next.by_axes[set | 1 << axis] += by_axes[set] * direction[axis];
        }
      }
      return next;
    }
  };

  GridSampler attrs;
  Extents image;
  int64_t batch, channels;
  int64_t points;      // of one image's grid
  int64_t directions;  // each shaped like the grid

  template <typename T>
  SKIFF_HOST_DEVICE static Place<T> Reflect(Place<T> place, T low, T span) {
    if (span <= 0) return {0, 0};
    const T folded = std::fmod(std::abs(place.pixel - low), 2 * span);
    const bool mirrored = (place.pixel < low) != (folded > span);
    return {low + (folded > span ? 2 * span - folded : folded),
            mirrored ? -place.slope : place.slope};
  }

  // Converts a grid value to a pixel position, kept close enough to the map to fit an integer. NaN
  // maps to a position before the map.
  template <typename T>
  SKIFF_HOST_DEVICE Place<T> Locate(T value, int axis) const {
    const auto length = static_cast<T>(image.size[axis]);
    Place<T> place = attrs.align_corners
                         ? Place<T>{(value + 1) * (length - 1) / 2, (length - 1) / 2}
                         : Place<T>{((value + 1) * length - 1) / 2, length / 2};
    if (attrs.outside == GridSampler::Outside::kReflection) {
      place =
          attrs.align_corners ? Reflect<T>(place, 0, length - 1) : Reflect<T>(place, -0.5, length);
    }
    const T low = attrs.outside == GridSampler::Outside::kZeros ? -2 : 0;
    const T high = attrs.outside == GridSampler::Outside::kZeros ? length + 1 : length - 1;
    if (!(place.pixel >= low && place.pixel < high)) {
      place = {std::fmin(std::fmax(place.pixel, low), high), 0};
    }
    if (attrs.mode == GridSampler::Mode::kNearest) return {std::round(place.pixel), 0};
    return place;
  }

  // Returns the derivative along all the directions, at point i of the batch.
  template <typename T>
  SKIFF_HOST_DEVICE Derivative<T> DerivativeAt(int64_t i, const T* moves) const {
    Derivative<T> derivative;
    for (int64_t d = 0; d < directions; ++d) {
      derivative = derivative.Along(moves + (d * batch * points + i) * image.axes, image.axes);
    }
    return derivative;
  }

  template <typename T>
  SKIFF_HOST_DEVICE Stencil<T> StencilAt(int64_t i, const T* grid,
                                         const Derivative<T>& derivative) const {
    std::array<Place<T>, 3> places{};
    for (int axis = 0; axis < image.axes; ++axis) {
      places[axis] = Locate(grid[i * image.axes + axis], axis);
    }
    // Bit k of `corner` picks the far neighbour along axis k.
    Stencil<T> stencil;
    const int corners = attrs.mode == GridSampler::Mode::kNearest ? 1 : 1 << image.axes;
    for (int corner = 0; corner < corners; ++corner) {
      std::array<T, 8> terms = derivative.by_axes;
      int64_t offset = 0;
      bool on_map = true;
      for (int axis = image.axes - 1; axis >= 0; --axis) {
        const bool far = ((corner >> axis) & 1) != 0;
        const T at = std::floor(places[axis].pixel) + (far ? 1 : 0);
        const auto index = static_cast<int64_t>(at);
        on_map = on_map && index >= 0 && index < image.size[axis];
        offset = offset * image.size[axis] + index;
        // Multiply in this axis's factor. Only the subsets of the earlier axes remain.
        const T value = 1 - std::abs(places[axis].pixel - at);
        const T slope = far ? places[axis].slope : -places[axis].slope;
        for (int set = 0; set < 1 << axis; ++set) {
          terms[set] = terms[set] * value + terms[set | 1 << axis] * slope;
        }
      }
      stencil.offsets[stencil.count] = offset;
      stencil.weights[stencil.count] = terms[0];
      stencil.count += on_map ? 1 : 0;
    }
    return stencil;
  }
};

// Samples every channel at one grid point.
struct GridSamplerBody : GridSampling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const T* grid,
                                    const T* moves) const {
    const Stencil<T> stencil = StencilAt(i, grid, DerivativeAt(i, moves));
    for (int64_t plane = i / points * channels, c = 0; c < channels; ++plane, ++c) {
      out[plane * points + i % points] = stencil.Sample(x + plane * image.points());
    }
  }
};

// Handles whole planes of the image, so that every sum is in the order of the points.
struct ImageGradBody : GridSampling {
  // This many planes amortise the cost of computing a stencil.
  static constexpr int64_t kPlanes = 8;

  SKIFF_HOST_DEVICE int64_t groups() const { return DivideUp(channels, kPlanes); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t group, T* d_x, const T* d_out, const T* grid,
                                    const T* moves) const {
    const int64_t n = group / groups();
    const int64_t first = group % groups() * kPlanes;
    const int64_t planes = Interval{first, first + kPlanes}.Clip(channels).size();
    d_x += (n * channels + first) * image.points();
    d_out += (n * channels + first) * points;
    for (int64_t i = 0; i < planes * image.points(); ++i) d_x[i] = 0;
    for (int64_t point = 0; point < points; ++point) {
      const int64_t i = n * points + point;
      const Stencil<T> stencil = StencilAt(i, grid, DerivativeAt(i, moves));
      for (int64_t c = 0; c < planes; ++c) {
        stencil.Spread(d_out[c * points + point], d_x + c * image.points());
      }
    }
  }
};

// The gradient for a coordinate is one more derivative, along its axis.
struct GridGradBody : GridSampling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t coordinate, T* d_grid, const T* d_out, const T* x,
                                    const T* grid, const T* moves) const {
    const int64_t i = coordinate / image.axes;
    std::array<T, 3> unit{};
    unit[coordinate % image.axes] = 1;
    const Stencil<T> stencil =
        StencilAt(i, grid, DerivativeAt(i, moves).Along(unit.data(), image.axes));
    T sum = 0;
    for (int64_t plane = i / points * channels, c = 0; c < channels; ++plane, ++c) {
      sum += d_out[plane * points + i % points] * stencil.Sample(x + plane * image.points());
    }
    d_grid[coordinate] = sum;
  }
};

}  // namespace skiff::ops
