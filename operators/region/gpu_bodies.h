// prroi_pool and roi_align on a GPU. The weights of a box are computed once for all channels. With
// channels innermost, neighbouring threads take the same branches and read adjacent memory.

#pragma once

#include <cmath>

#include "operators/common/narrow.h"
#include "operators/common/pack.h"
#include "operators/region/grad_bodies.h"

namespace skiff::ops {

// Pixels or bins, in [begin, end).
struct alignas(8) Span {
  int begin, end;

  SKIFF_HOST_DEVICE bool Contains(int i) const { return i >= begin && i < end; }

  SKIFF_HOST_DEVICE void Include(int i) {
    *this = begin == end ? Span{i, i + 1} : Span{i < begin ? i : begin, i < end ? end : i + 1};
  }
};

// The layout of three tables. Each box has, first for y and then for x:
//
//   spans    for each bin, the pixels that it touches
//   weights  for each bin, one for each pixel, which is set only within the span
//   reaches  for each pixel, the bins that touch it
struct WeightTables {
  enum Axis : uint8_t { kY, kX };

  int rows, columns;  // of bins
  int height, width;

  SKIFF_HOST_DEVICE int spans_per_box() const { return rows + columns; }
  SKIFF_HOST_DEVICE int weights_per_box() const { return rows * height + columns * width; }
  SKIFF_HOST_DEVICE int reaches_per_box() const { return height + width; }

  SKIFF_HOST_DEVICE int SpanAt(int box, Axis axis, int bin) const {
    return box * spans_per_box() + (axis == kY ? 0 : rows) + bin;
  }
  SKIFF_HOST_DEVICE int WeightsAt(int box, Axis axis, int bin) const {
    return box * weights_per_box() + (axis == kY ? bin * height : rows * height + bin * width);
  }
  SKIFF_HOST_DEVICE int ReachAt(int box, Axis axis, int pixel) const {
    return box * reaches_per_box() + (axis == kY ? 0 : height) + pixel;
  }
};

// The base of the bodies that have one work item per span.
struct BinsOfSides : WeightTables {
  template <typename T>
  struct Bin {
    Side<T> side;
    int index;
    int weights_at;
  };

  Binning binning;

  template <typename T>
  SKIFF_HOST_DEVICE Bin<T> BinAt(int64_t i, const T* boxes) const {
    const int box = static_cast<int>(i) / spans_per_box();
    const int bin = static_cast<int>(i) % spans_per_box();
    const T* corners = boxes + 4 * int64_t{box};
    if (bin < rows) return {{corners[1], corners[3], rows, height}, bin, WeightsAt(box, kY, bin)};
    return {{corners[0], corners[2], columns, width}, bin - rows, WeightsAt(box, kX, bin - rows)};
  }
};

template <typename Taps>
struct BinWeightsBody : BinsOfSides {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* boxes, Span* spans, T* weights) const {
    const Bin<T> bin = BinAt(i, boxes);
    weights += bin.weights_at;
    Span span{0, 0};
    Taps::ForEach(binning, bin.side, bin.index,
                  [&](int64_t pixel, T /*weight*/) { span.Include(static_cast<int>(pixel)); });
    for (int pixel = span.begin; pixel < span.end; ++pixel) weights[pixel] = 0;
    Taps::ForEach(binning, bin.side, bin.index,
                  [&](int64_t pixel, T weight) { weights[pixel] += weight; });
    spans[i] = span;
  }
};

// The derivatives of prroi_pool's weights by the near and the far corner, laid out as the weights.
struct BinSlopesBody : BinsOfSides {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* boxes, const Span* spans, T* near_slopes,
                                    T* far_slopes) const {
    const Bin<T> bin = BinAt(i, boxes);
    PreciseWeights by_near(binning, bin.side, bin.index);
    PreciseWeights by_far = by_near;
    by_near.AddDirection(1, 0);
    by_far.AddDirection(0, 1);
    for (int pixel = spans[i].begin; pixel < spans[i].end; ++pixel) {
      near_slopes[bin.weights_at + pixel] = static_cast<T>(by_near.At(pixel)[1]);
      far_slopes[bin.weights_at + pixel] = static_cast<T>(by_far.At(pixel)[1]);
    }
  }
};

// Finds the bins that touch one pixel, and makes sure that the pixel has a weight in each.
struct ReachBody : WeightTables {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* weights, const Span* spans, Span* reaches) const {
    const int box = static_cast<int>(i) / reaches_per_box();
    const int place = static_cast<int>(i) % reaches_per_box();
    const Axis axis = place < height ? kY : kX;
    const int pixel = axis == kY ? place : place - height;
    spans += SpanAt(box, axis, 0);
    Span reach{0, 0};
    for (int bin = 0; bin < (axis == kY ? rows : columns); ++bin) {
      if (spans[bin].Contains(pixel)) reach.Include(bin);
    }
    for (int bin = reach.begin; bin < reach.end; ++bin) {
      if (!spans[bin].Contains(pixel)) weights[WeightsAt(box, axis, bin) + pixel] = 0;
    }
    reaches[i] = reach;
  }
};

// A work item is a pack of channels of one bin.
struct PoolBinsBody : WeightTables {
  ChannelPacks bins;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* pooled, const T* x, const int64_t* images,
                                    const Span* spans, const T* weights) const {
    const ChannelPacks::Item at = bins.Locate(i);
    const int channels = bins.channels.length();
    const Span ys = spans[SpanAt(at.n, kY, at.y)];
    const Span xs = spans[SpanAt(at.n, kX, at.x)];
    const T* row_weights = weights + WeightsAt(at.n, kY, at.y);
    const T* column_weights = weights + WeightsAt(at.n, kX, at.x);
    x += images[at.n] * height * width * channels + at.channel;
    Pack<T> sums{};
    for (int h = ys.begin; h < ys.end; ++h) {
      const T row_weight = row_weights[h];
      if (row_weight == 0) continue;  // Few samples in a large bin leave gaps.
      for (int w = xs.begin; w < xs.end; ++w) {
        AddWeighted(row_weight * column_weights[w],
                    LoadPack(x + (h * width + w) * channels, at.left), sums);
      }
    }
    StorePack(sums, pooled + at.offset, at.left);
  }
};

// A work item is some channels of one pixel, which gather from the boxes of their image in order.
struct GatherBinsBody : WeightTables {
  // Most boxes miss a pixel, and two packs share the cost of finding that out.
  static constexpr int kChannels = 2 * kPack;

  ChannelPacks pixels;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* d_pooled, const int64_t* starts,
                                    const Span* reaches, const T* weights) const {
    const ChannelPacks::Item at = pixels.Locate(i);
    const int channels = pixels.channels.length();
    const auto end = static_cast<int>(starts[at.n + 1]);
    d_pooled += at.channel;
    Pack<T, kChannels> sums{};
    for (auto box = static_cast<int>(starts[at.n]); box < end; ++box) {
      const Span ps = reaches[ReachAt(box, kY, at.y)];
      const Span qs = reaches[ReachAt(box, kX, at.x)];
      if (qs.begin == qs.end) continue;
      for (int p = ps.begin; p < ps.end; ++p) {
        const T row_weight = weights[WeightsAt(box, kY, p) + at.y];
        for (int q = qs.begin; q < qs.end; ++q) {
          const T* bin = d_pooled + ((box * rows + p) * columns + q) * channels;
          AddWeighted(row_weight * weights[WeightsAt(box, kX, q) + at.x],
                      LoadPack<kChannels>(bin, at.left), sums);
        }
      }
    }
    StorePack(sums, d_x + at.offset, at.left);
  }
};

// Computes what one pack of channels of a bin adds to the gradient of (x1, y1, x2, y2).
struct CornerTermsBody : WeightTables {
  ChannelPacks bins;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* terms, const T* d_pooled, const T* x,
                                    const int64_t* images, const Span* spans, const T* weights,
                                    const T* near_slopes, const T* far_slopes) const {
    const ChannelPacks::Item at = bins.Locate(i);
    const int channels = bins.channels.length();
    const Span ys = spans[SpanAt(at.n, kY, at.y)];
    const Span xs = spans[SpanAt(at.n, kX, at.x)];
    const Pack<T> cotangent = LoadPack(d_pooled + at.offset, at.left);
    x += images[at.n] * height * width * channels + at.channel;
    Pack<T, 4> corners{};
    for (int h = ys.begin; h < ys.end; ++h) {
      const int row = WeightsAt(at.n, kY, at.y) + h;
      for (int w = xs.begin; w < xs.end; ++w) {
        const int column = WeightsAt(at.n, kX, at.x) + w;
        const Pack<T> values = LoadPack(x + (h * width + w) * channels, at.left);
        T dot = 0;
        SKIFF_GPU_UNROLL
        for (int k = 0; k < kPack; ++k) dot = std::fma(cotangent[k], values[k], dot);
        AddWeighted(dot,
                    {{weights[row] * near_slopes[column], near_slopes[row] * weights[column],
                      weights[row] * far_slopes[column], far_slopes[row] * weights[column]}},
                    corners);
      }
    }
    StorePack(corners, terms + 4 * i);
  }
};

}  // namespace skiff::ops
