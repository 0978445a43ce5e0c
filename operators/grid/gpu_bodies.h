// affine_grid, grid_sampler and their gradients on a GPU, for 2-D images.

#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "operators/common/gpu_sum_bodies.h"
#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "operators/grid/bodies.h"

namespace skiff::ops {

// A work item is one pack of a row. A row holds one coordinate of its points, or both interleaved.
// `xs` and `ys` are the coordinates of the regular grid.
struct AffineRowsBody {
  PackedRows rows;
  Divisor height;
  bool planar;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* theta, const double* xs,
                                    const double* ys) const {
    const auto [row, column, left] = rows.Locate(i);
    const auto [plane, y] = height.Split(row);
    Pack<T> values{};
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) {
      if (k >= left) continue;
      const T* map = theta + 3 * int64_t{planar ? plane : 2 * plane + k % 2};
      const double x = xs[planar ? column + k : (column + k) / 2];
      values[k] = static_cast<T>(map[0] * x + (map[1] * ys[y] + map[2]));
    }
    StorePack(values, out + row * rows.length() + column, left);
  }
};

// The first stage of the sum over such rows. A work item gives its three terms of a row of
// Theta@GRAD.
struct AffineTermsBody {
  SumStage stage;
  Divisor length, height;
  bool planar;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* d_out, const double* xs, const double* ys,
                                    double* terms) const {
    const Interval range = stage.TermsOf(i);
    const auto [row, column] = length.Split(range.begin);
    double plain = 0;
    double times_y = 0;
    int64_t y = height.Split(row).remainder;
    for (int64_t at = range.begin; at < range.end; at += stage.width, y += stage.parts) {
      plain += d_out[at];
      times_y += d_out[at] * ys[y];
    }
    terms[3 * i] = plain * xs[planar ? column : column / 2];
    terms[3 * i + 1] = times_y;
    terms[3 * i + 2] = plain;
  }
};

// A thread takes a pack of channels, which share the work of finding a point's pixels.
struct PlaneSampling {
  // A point between two pixels of an axis. A nearest sample is on the first, with a slope of 0.
  template <typename T>
  struct Between {
    int first;
    T fraction, slope;
  };

  // The four pixels around a point, row by row, with zero for those off the map.
  template <typename T>
  struct Corners {
    T top_left, top_right, bottom_left, bottom_right;
  };

  GridSampling sampling;
  int width, height, channels;
  Divisor points, groups;  // of an image: its grid's points, and its packs of channels

  SKIFF_HOST_DEVICE bool nearest() const {
    return sampling.attrs.mode == GridSampler::Mode::kNearest;
  }

  template <typename T>
  SKIFF_HOST_DEVICE Between<T> Locate(T value, int axis) const {
    const GridSampling::Place<T> place = sampling.Locate(value, axis);
    const T first = std::floor(place.pixel);
    return {static_cast<int>(first), place.pixel - first, place.slope};
  }

  template <typename T>
  SKIFF_HOST_DEVICE Corners<T> Read(const T* plane, int x, int y) const {
    const auto at = [&](int w, int h) {
      return w >= 0 && w < width && h >= 0 && h < height ? plane[h * width + w] : 0;
    };
    if (nearest()) return {at(x, y), 0, 0, 0};
    return {at(x, y), at(x + 1, y), at(x, y + 1), at(x + 1, y + 1)};
  }

  template <typename T>
  SKIFF_HOST_DEVICE static T Mix(T a, T b, T fraction) {
    return a * (1 - fraction) + b * fraction;
  }
};

// A work item is a pack of channels at a point.
struct SamplePlanesBody : PlaneSampling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* image, const T* grid) const {
    const auto [planes, point] = points.Split(i);
    const auto [n, group] = groups.Split(planes);
    const Pack<T, 2> place = LoadPack<2>(grid + 2 * (n * points.value() + point));
    const Between<T> x = Locate(place[0], 0);
    const Between<T> y = Locate(place[1], 1);
    const int first = n * channels + group * kPack;
    const int left = channels - group * kPack;
    Pack<T> samples{};
    SKIFF_GPU_UNROLL
    for (int k = 0; k < kPack; ++k) {
      if (k >= left) continue;
      const Corners<T> c = Read(image + (first + k) * height * width, x.first, y.first);
      samples[k] = Mix(Mix(c.top_left, c.top_right, x.fraction),
                       Mix(c.bottom_left, c.bottom_right, x.fraction), y.fraction);
    }
    StorePack(samples, out + first * points.value() + point, left, points.value());
  }
};

// A work item is a point.
struct PointGradBody : PlaneSampling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_grid, const T* d_out, const T* image,
                                    const T* grid) const {
    const auto [n, point] = points.Split(i);
    const Pack<T, 2> place = LoadPack<2>(grid + 2 * i);
    const Between<T> x = Locate(place[0], 0);
    const Between<T> y = Locate(place[1], 1);
    T across = 0;
    T down = 0;
    for (int plane = n * channels; plane < (n + 1) * channels; ++plane) {
      const Corners<T> c = Read(image + plane * height * width, x.first, y.first);
      const T cotangent = d_out[plane * points.value() + point];
      across +=
          cotangent * Mix(c.top_right - c.top_left, c.bottom_right - c.bottom_left, y.fraction);
      down += cotangent * Mix(c.bottom_left - c.top_left, c.bottom_right - c.top_right, x.fraction);
    }
    StorePack(Pack<T, 2>{{across * x.slope, down * y.slope}}, d_grid + 2 * i);
  }
};

// To compute the image's gradient without atomics, each pixel must find the points that touch it.
// So a pyramid over the grid stores, for each block of points, the bounding box of the pixels that
// it touches. Grids are usually smooth, so a pixel visits only a few blocks on each level. For a
// random grid, it tests every point.

// The pixels in [left, right] × [top, bottom].
struct alignas(kWidestAccess) Bounds {
  int left, top, right, bottom;

  SKIFF_HOST_DEVICE bool Contains(int x, int y) const {
    return x >= left && x <= right && y >= top && y <= bottom;
  }
};

// A level of the pyramid is [images, rows, columns]. Level 0 has the points themselves.
struct Level {
  static constexpr int kCount = 4;
  static constexpr int kFan = 4;  // A block covers kFan × kFan blocks of the level below.

  int first;  // the index of its first bounds, in the array of all levels
  int rows, columns;

  SKIFF_HOST_DEVICE int At(int n, int row, int column) const {
    return first + (n * rows + row) * columns + column;
  }

  // Calls `visit(row, column)` for up to `size` × `size` blocks from (top, left) on.
  template <typename Visit>
  SKIFF_HOST_DEVICE void ForEach(int top, int left, int size, Visit visit) const {
    for (int row = top; row < top + size && row < rows; ++row) {
      for (int column = left; column < left + size && column < columns; ++column) {
        visit(row, column);
      }
    }
  }
};

struct PointBoundsBody : PlaneSampling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* grid, T* fractions, Bounds* bounds) const {
    const Pack<T, 2> place = LoadPack<2>(grid + 2 * i);
    const Between<T> x = Locate(place[0], 0);
    const Between<T> y = Locate(place[1], 1);
    const int reach = nearest() ? 0 : 1;
    bounds[i] = {x.first, y.first, x.first + reach, y.first + reach};
    StorePack(Pack<T, 2>{{x.fraction, y.fraction}}, fractions + 2 * i);
  }
};

struct BlockBoundsBody {
  Level below, level;

  template <typename T>  // int32_t, four of which are a `Bounds`
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* pyramid) const {
    auto* bounds = reinterpret_cast<Bounds*>(pyramid);
    const int line = static_cast<int>(i) / level.columns;
    const int n = line / level.rows;
    const int top = line % level.rows * Level::kFan;
    const int left = static_cast<int>(i) % level.columns * Level::kFan;
    Bounds all = bounds[below.At(n, top, left)];
    below.ForEach(top, left, Level::kFan, [&](int row, int column) {
      const Bounds one = bounds[below.At(n, row, column)];
      all = {std::min(all.left, one.left), std::min(all.top, one.top),
             std::max(all.right, one.right), std::max(all.bottom, one.bottom)};
    });
    bounds[level.first + i] = all;
  }
};

// A work item is a pack of channels of a pixel.
struct GatherPointsBody : PlaneSampling {
  struct Pixel {
    int n, x, y;
  };

  Divisor across, down;  // the image's width and height
  std::array<Level, Level::kCount> levels;

  // Calls `visit(index, bounds)` for each point that touches the pixel, under the given blocks.
  template <int kLevel, typename Visit>
  SKIFF_HOST_DEVICE void Search(const Bounds* pyramid, Pixel pixel, int top, int left, int size,
                                Visit& visit) const {
    levels[kLevel].ForEach(top, left, size, [&](int row, int column) {
      const int index = levels[kLevel].At(pixel.n, row, column);
      const Bounds bounds = pyramid[index];
      if (!bounds.Contains(pixel.x, pixel.y)) return;
      if constexpr (kLevel == 0) {
        visit(index, bounds);
      } else {
        Search<kLevel - 1>(pyramid, pixel, row * Level::kFan, column * Level::kFan, Level::kFan,
                           visit);
      }
    });
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_image, const T* d_out, const T* fractions,
                                    const Bounds* pyramid) const {
    const Divisor::Result line = across.Split(i);
    const Divisor::Result planes = down.Split(line.quotient);
    const auto [n, group] = groups.Split(planes.quotient);
    const Pixel pixel{n, line.remainder, planes.remainder};
    const int first = n * channels + group * kPack;
    const int left = channels - group * kPack;
    Pack<T> sums{};
    auto add = [&](int index, Bounds bounds) {
      const Pack<T, 2> fraction = LoadPack<2>(fractions + 2 * index);
      const T weight = (pixel.x == bounds.left ? 1 - fraction[0] : fraction[0]) *
                       (pixel.y == bounds.top ? 1 - fraction[1] : fraction[1]);
      const T* from = d_out + (first - pixel.n) * points.value() + index;
      AddWeighted(weight, LoadPack(from, left, points.value()), sums);
    };
    Search<Level::kCount - 1>(pyramid, pixel, 0, 0, points.value(), add);
    StorePack(sums, d_image + (first * height + pixel.y) * width + pixel.x, left, height * width);
  }
};

}  // namespace skiff::ops
