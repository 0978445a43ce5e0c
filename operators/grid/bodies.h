#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// The extents of a plane or a volume, in the order of a grid point's coordinates: x, y, z.
struct Extents {
  int axes;
  std::array<int64_t, 3> size;  // 1 where unused

  SKIFF_HOST_DEVICE int64_t points() const { return size[0] * size[1] * size[2]; }
};

struct AffineGridBody {
  Extents grid;
  bool align_corners;
  bool planar;  // each coordinate has a plane of its own, in place of the last axis

  // Where point i of an axis lies in [-1, 1].
  SKIFF_HOST_DEVICE double Coordinate(int64_t i, int axis) const {
    const auto length = static_cast<double>(grid.size[axis]);
    if (!align_corners) return (2 * static_cast<double>(i) + 1) / length - 1;
    return length == 1 ? -1 : 2 * static_cast<double>(i) / (length - 1) - 1;
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* theta, T* out) const {
    const int64_t n = i / grid.points();
    const int64_t point = i % grid.points();
    for (int k = 0; k < grid.axes; ++k) {
      const T* row = theta + (n * grid.axes + k) * (grid.axes + 1);
      double value = row[grid.axes];
      int64_t rest = point;
      for (int axis = 0; axis < grid.axes; ++axis) {
        value += row[axis] * Coordinate(rest % grid.size[axis], axis);
        rest /= grid.size[axis];
      }
      out[planar ? (n * grid.axes + k) * grid.points() + point : i * grid.axes + k] =
          static_cast<T>(value);
    }
  }
};

struct GridSampler {
  enum class Mode : uint8_t { kBilinear, kNearest };
  enum class Outside : uint8_t { kZeros, kBorder, kReflection };

  Mode mode;
  Outside outside;
  bool align_corners;
};

// Samples every channel at one grid point.
struct GridSamplerBody {
  GridSampler attrs;
  Extents image;
  int64_t channels;
  int64_t points;  // of one image's grid

  template <typename T>
  SKIFF_HOST_DEVICE static T Reflect(T pixel, T low, T span) {
    if (span <= 0) return 0;
    const T folded = std::fmod(std::abs(pixel - low), 2 * span);
    return low + (folded > span ? 2 * span - folded : folded);
  }

  // The pixel that a grid value names, kept near enough to the map to convert to an integer. NaN
  // lands before the map.
  template <typename T>
  SKIFF_HOST_DEVICE T Pixel(T value, int axis) const {
    const auto length = static_cast<T>(image.size[axis]);
    T pixel = attrs.align_corners ? (value + 1) * (length - 1) / 2 : ((value + 1) * length - 1) / 2;
    if (attrs.outside == GridSampler::Outside::kZeros) {
      return std::fmin(std::fmax(pixel, T{-2}), length + 1);
    }
    if (attrs.outside == GridSampler::Outside::kReflection) {
      pixel =
          attrs.align_corners ? Reflect<T>(pixel, 0, length - 1) : Reflect<T>(pixel, -0.5, length);
    }
    return std::fmin(std::fmax(pixel, T{0}), length - 1);
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* grid, T* out) const {
    const bool nearest = attrs.mode == GridSampler::Mode::kNearest;
    std::array<T, 3> pixel{};
    for (int axis = 0; axis < image.axes; ++axis) {
      pixel[axis] = Pixel(grid[i * image.axes + axis], axis);
      if (nearest) pixel[axis] = std::round(pixel[axis]);
    }

    // The neighbours that are on the map. Bit k of `corner` picks the far one along axis k.
    std::array<int64_t, 8> offsets{};
    std::array<T, 8> weights{};
    int count = 0;
    for (int corner = 0; corner < (nearest ? 1 : 1 << image.axes); ++corner) {
      int64_t offset = 0;
      T weight = 1;
      bool on_map = true;
      for (int axis = image.axes - 1; axis >= 0; --axis) {
        const T at = std::floor(pixel[axis]) + static_cast<T>((corner >> axis) & 1);
        const auto index = static_cast<int64_t>(at);
        on_map = on_map && index >= 0 && index < image.size[axis];
        offset = offset * image.size[axis] + index;
        weight *= 1 - std::abs(pixel[axis] - at);
      }
      offsets[count] = offset;
      weights[count] = weight;
      count += on_map ? 1 : 0;
    }

    for (int64_t c = 0; c < channels; ++c) {
      const int64_t plane = i / points * channels + c;
      T sum = 0;
      for (int k = 0; k < count; ++k) sum += weights[k] * x[plane * image.points() + offsets[k]];
      out[plane * points + i % points] = sum;
    }
  }
};

}  // namespace skiff::ops
