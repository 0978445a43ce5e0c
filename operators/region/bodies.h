#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/activation.h"
#include "operators/common/arithmetic.h"
#include "operators/common/image.h"

namespace skiff::ops {

struct Binning {
  float spatial_scale;
  int64_t sampling_ratio;  // roi_align's
  bool aligned;            // roi_align's
};

// One side of one box: its two corners, the number of bins, and the map's extent along it.
template <typename T>
struct Side {
  T near, far;
  int64_t bins, extent;
};

// A box is (x1, y1, x2, y2).
template <typename T>
SKIFF_HOST_DEVICE Side<T> SideY(const T* box, const Image& in, const Image& out) {
  return {box[1], box[3], out.height, in.height};
}

template <typename T>
SKIFF_HOST_DEVICE Side<T> SideX(const T* box, const Image& in, const Image& out) {
  return {box[0], box[2], out.width, in.width};
}

// The pixels on the map from floor(begin) up to but excluding ceil(end).
SKIFF_HOST_DEVICE inline Interval Covering(double begin, double end, int64_t extent) {
  return Interval{Saturate<int64_t>(std::floor(begin)), Saturate<int64_t>(std::ceil(end))}.Clip(
      extent);
}

// prroi_pool and roi_align are separable: a bin is the sum of X[h, w] × weight(h) × weight(w). Each
// supplies its weights along one side, by calling `tap(pixel, weight)`.

// The map is interpolated with the tent t(d) = max(0, 1 - |d|), so a pixel's weight is the mean of
// its tent over the bin.
struct PreciseTaps {
  // The integral of the tent up to d.
  SKIFF_HOST_DEVICE static double TentArea(double d) {
    d = Clamp(d, -1.0, 1.0);
    return 0.5 + d - d * std::abs(d) / 2;
  }

  struct Bin {
    double begin, size;
  };

  // The bin is linear in the corners, so this also gives its derivative with respect to them.
  template <typename T>
  SKIFF_HOST_DEVICE static Bin BinOf(const Binning& binning, Side<T> side, int64_t bin) {
    const double start = static_cast<double>(side.near) * binning.spatial_scale;
    const double stop = static_cast<double>(side.far) * binning.spatial_scale;
    const double size = (stop - start) / static_cast<double>(side.bins);
    return {start + static_cast<double>(bin) * size, size};
  }

  template <typename T, typename Tap>
  SKIFF_HOST_DEVICE static void ForEach(const Binning& binning, Side<T> side, int64_t bin,
                                        Tap tap) {
    const auto [begin, size] = BinOf(binning, side, bin);
    if (!(size > 0)) return;
    const double end = begin + size;
    const Interval pixels = Covering(begin, end + 1, side.extent);
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const auto centre = static_cast<double>(pixel);
      tap(pixel, static_cast<T>((TentArea(end - centre) - TentArea(begin - centre)) / size));
    }
  }
};

// The mean of evenly spaced samples, each interpolated between two pixels.
struct AlignTaps {
  template <typename T, typename Tap>
  SKIFF_HOST_DEVICE static void ForEach(const Binning& binning, Side<T> side, int64_t bin,
                                        Tap tap) {
    const T shift = binning.aligned ? T{0.5} : 0;
    const T start = side.near * binning.spatial_scale - shift;
    T length = side.far * binning.spatial_scale - shift - start;
    if (!binning.aligned && length < 1) length = 1;
    const T size = length / static_cast<T>(side.bins);
    const int64_t samples =
        binning.sampling_ratio > 0 ? binning.sampling_ratio : Saturate<int32_t>(std::ceil(size));
    if (samples <= 0 || side.extent == 0) return;

    const T begin = start + static_cast<T>(bin) * size;
    const T step = size / static_cast<T>(samples);
    const auto extent = static_cast<T>(side.extent);
    // Visiting only the samples near the map keeps an enormous box cheap.
    const Interval near_map =
        step > 0 ? Covering((-1.0 - begin) / step - 1, (double{extent} - begin) / step + 1, samples)
                 : Interval{0, samples};
    for (int64_t i = near_map.begin; i < near_map.end; ++i) {
      const T sample = begin + (static_cast<T>(i) + T{0.5}) * size / static_cast<T>(samples);
      if (!(sample >= -1 && sample <= extent)) continue;
      const T at = Clamp<T>(sample, 0, extent - 1);
      const auto pixel = Clamp<int64_t>(static_cast<int64_t>(at), 0, side.extent - 1);
      const T fraction = at - static_cast<T>(pixel);
      tap(pixel, (1 - fraction) / static_cast<T>(samples));
      if (pixel + 1 < side.extent) tap(pixel + 1, fraction / static_cast<T>(samples));
    }
  }
};

// The parameters that all region bodies share. The output's batch axis indexes the boxes, and
// `images` gives each box's image.
struct Regions {
  Binning binning;
  Image in, out;
};

template <typename Taps>
struct SeparableBody : Regions {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* boxes, const int64_t* images,
                                    T* result) const {
    const Image::Position at = out.Locate(i);
    const T* box = boxes + 4 * at.n;
    T sum = 0;
    Taps::ForEach(binning, SideY(box, in, out), at.y, [&](int64_t h, T row_weight) {
      Taps::ForEach(binning, SideX(box, in, out), at.x, [&](int64_t w, T column_weight) {
        sum += row_weight * column_weight * x[in.Offset(images[at.n], at.c, h, w)];
      });
    });
    result[i] = sum;
  }
};

struct RoiPoolBody : Regions {
  // A bin size rounded to float32 can include one row too many. So each edge is computed by one
  // division of integers, which are held in doubles because a corner may overflow any integer type.
  template <typename T>
  SKIFF_HOST_DEVICE Interval Bin(Side<T> side, int64_t bin) const {
    const double begin = std::round(side.near * binning.spatial_scale);
    const double end = std::fmax(std::round(side.far * binning.spatial_scale), begin) + 1;
    const auto edge = [&](int64_t p) {
      return (begin * static_cast<double>(side.bins - p) + end * static_cast<double>(p)) /
             static_cast<double>(side.bins);
    };
    return Covering(edge(bin), edge(bin + 1), side.extent);
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* boxes, const int64_t* images,
                                    T* result, int64_t* argmax) const {
    const Image::Position at = out.Locate(i);
    const Interval rows = Bin(SideY(boxes + 4 * at.n, in, out), at.y);
    const Interval columns = Bin(SideX(boxes + 4 * at.n, in, out), at.x);
    T maximum = 0;
    int64_t where = -1;
    for (int64_t h = rows.begin; h < rows.end; ++h) {
      for (int64_t w = columns.begin; w < columns.end; ++w) {
        const T value = x[in.Offset(images[at.n], at.c, h, w)];
        if (where >= 0 && !(value > maximum)) continue;
        maximum = value;
        where = h * in.width + w;
      }
    }
    result[i] = maximum;
    if (argmax != nullptr) argmax[i] = where;
  }
};

struct PsRoiPoolBody : Regions {
  template <typename T>
  SKIFF_HOST_DEVICE Interval Bin(Side<T> side, int64_t bin) const {
    const T start = std::round(side.near) * binning.spatial_scale;
    const T stop = (std::round(side.far) + 1) * binning.spatial_scale;
    const T size = std::fmax(stop - start, static_cast<T>(0.1)) / static_cast<T>(side.bins);
    return Covering(static_cast<T>(bin) * size + start, static_cast<T>(bin + 1) * size + start,
                    side.extent);
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* boxes, const int64_t* images,
                                    T* result) const {
    const Image::Position at = out.Locate(i);
    const Interval rows = Bin(SideY(boxes + 4 * at.n, in, out), at.y);
    const Interval columns = Bin(SideX(boxes + 4 * at.n, in, out), at.x);
    const int64_t channel = (at.c * out.height + at.y) * out.width + at.x;
    T sum = 0;
    for (int64_t h = rows.begin; h < rows.end; ++h) {
      for (int64_t w = columns.begin; w < columns.end; ++w) {
        sum += x[in.Offset(images[at.n], channel, h, w)];
      }
    }
    const int64_t count = rows.size() * columns.size();
    result[i] = count == 0 ? 0 : sum / static_cast<T>(count);
  }
};

}  // namespace skiff::ops
