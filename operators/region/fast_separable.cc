// The weights of a box are worked out once for all channels. With channels innermost, a row of bins
// is then two weighted sums: over the map's rows, which gives a strip, and over the strip's
// columns. The gradient for the map takes the same two steps back.

#include "operators/region/fast_separable.h"

#include <algorithm>
#include <span>

#include "operators/common/strided_copy.h"
#include "operators/cpu/adjoint.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/region/grad_bodies.h"

namespace skiff::ops {
namespace {

// One worker's memory.
struct Workspace {
  Interval* spans;  // the pixels that each column of bins touches
  float* weights;   // a row of the map's extent for each column of bins, then one for the bin row
  float* strip;     // [width, channels]
  float* pooled;    // [bins, channels]
  float* spare;
};

struct Job {
  int64_t items, item_cost;
  int64_t channels;  // the most channels in one work item
  int64_t spare = 0;
};

int64_t WeightCount(const Regions& regions) {
  return regions.out.width * regions.in.width + regions.in.height;
}

// Emits `work(item, workspace, pointers...)` for each item.
template <typename Work, typename... Args>
void EmitJob(Emitter& emit, const Regions& regions, Job job, Work work, const Args&... operands) {
  constexpr int64_t kCacheLine = 16;
  const auto lines = [](int64_t floats) { return DivideUp(floats, kCacheLine) * kCacheLine; };
  const int64_t columns = regions.out.width;
  const int64_t strip_at = lines(WeightCount(regions));
  const int64_t pooled_at = strip_at + lines(regions.in.width * job.channels);
  const int64_t spare_at = pooled_at + lines(regions.out.height * columns * job.channels);
  const int64_t size = spare_at + lines(job.spare);
  const auto run = [=](Threads& threads, Interval* spans, float* floats, auto*... pointers) {
    threads.ParallelFor(job.items, job.item_cost, [&](int64_t begin, int64_t end, int worker) {
      float* own = floats + worker * size;
      const Workspace workspace{spans + worker * columns, own, own + strip_at, own + pooled_at,
                                own + spare_at};
      for (int64_t item = begin; item < end; ++item) work(item, workspace, pointers...);
    });
  };
  const Operand spans = emit.Scratch(DType::kInt64, {emit.workers(), columns, 2});
  emit.Host<float>(run, spans.As<Interval>(), emit.Scratch(DType::kFloat32, {emit.workers(), size}),
                   operands...);
}

template <typename T>
std::span<T> Within(T* by_pixel, Interval span) {
  return {by_pixel + span.begin, by_pixel + span.end};
}

// Moves data between an NHWC image, the strip, and the selected row of a box's bins.
template <typename Taps>
class Box {
 public:
  Box(const Regions& regions, const float* corners, int64_t channels, const Workspace& work)
      : regions_(regions), corners_(corners), channels_(channels), work_(work) {
    const auto& [binning, in, out] = regions;
    Interval all{in.width, 0};
    for (int64_t q = 0; q < out.width; ++q) {
      const Interval span = work.spans[q] = Gather(SideX(corners, in, out), q, ColumnWeights(q));
      if (span.size() > 0) all = {std::min(all.begin, span.begin), std::max(all.end, span.end)};
    }
    if (all.size() > 0) columns_ = all;
  }

  // Returns the map's rows that the bins touch.
  Interval SelectRow(int64_t p) {
    bins_ = work_.pooled + p * regions_.out.width * channels_;
    return rows_ = Gather(SideY(corners_, regions_.in, regions_.out), p, RowWeights());
  }

  void MapToStrip(const float* map) const {
    cpu::WeightedSum(map + MapOffset(), MapStride(), Within(RowWeights(), rows_), Strip(columns_),
                     columns_.size() * channels_);
  }

  void StripToBins() const {
    for (int64_t q = 0; q < regions_.out.width; ++q) {
      cpu::WeightedSum(Strip(work_.spans[q]), channels_, Within(ColumnWeights(q), work_.spans[q]),
                       bins_ + q * channels_, channels_);
    }
  }

  void BinsToStrip() const {
    std::fill_n(Strip(columns_), columns_.size() * channels_, 0.0f);
    for (int64_t q = 0; q < regions_.out.width; ++q) {
      cpu::AddWeighted(bins_ + q * channels_, Within(ColumnWeights(q), work_.spans[q]),
                       Strip(work_.spans[q]), channels_, channels_);
    }
  }

  void AddStripToMap(float* map) const {
    cpu::AddWeighted(Strip(columns_), Within(RowWeights(), rows_), map + MapOffset(), MapStride(),
                     columns_.size() * channels_);
  }

  // Given the map's strip and the bins' gradient, adds the gradient of the column weights.
  void AddColumnGrads(float* d_weights) const {
    for (int64_t q = 0; q < regions_.out.width; ++q) {
      cpu::AddDots(Strip(work_.spans[q]), channels_, bins_ + q * channels_, channels_,
                   Within(d_weights + q * regions_.in.width, work_.spans[q]));
    }
  }

  // Given the strip's gradient, adds the gradient of the row weights.
  void AddRowGrads(const float* map, float* d_weights) const {
    cpu::AddDots(map + MapOffset(), MapStride(), Strip(columns_), columns_.size() * channels_,
                 Within(d_weights, rows_));
  }

 private:
  float* ColumnWeights(int64_t q) const { return work_.weights + q * regions_.in.width; }
  float* RowWeights() const { return ColumnWeights(regions_.out.width); }
  float* Strip(Interval span) const { return work_.strip + span.begin * channels_; }
  int64_t MapStride() const { return regions_.in.width * channels_; }
  int64_t MapOffset() const { return rows_.begin * MapStride() + columns_.begin * channels_; }

  // Accumulates a bin's taps into `weights`, indexed by pixel, and returns the range of pixels that
  // have a weight. Pixels between two distant samples keep the weight `kGap`.
  Interval Gather(Side<float> side, int64_t bin, float* weights) const {
    Interval span{side.extent, 0};
    Taps::ForEach(regions_.binning, side, bin, [&](int64_t pixel, float /*weight*/) {
      span = {std::min(span.begin, pixel), std::max(span.end, pixel + 1)};
    });
    if (span.size() == 0) return {0, 0};
    std::ranges::fill(Within(weights, span), cpu::kGap);
    Taps::ForEach(regions_.binning, side, bin,
                  [&](int64_t pixel, float weight) { weights[pixel] += weight; });
    return span;
  }

  const Regions& regions_;
  const float* corners_;
  int64_t channels_;
  Workspace work_;
  Interval columns_{0, 0}, rows_{0, 0};
  float* bins_ = nullptr;
};

// A work item is a block of one image's channels, to which all boxes are added in order. So no sum
// depends on the thread count.
template <typename Taps>
void EmitMapGrad(Emitter& emit, const Regions& regions, Typed<int64_t> box_starts) {
  // Enough channels to amortise a box's weights, and few enough for a map to stay in the L2 cache.
  constexpr int64_t kBlock = 64;
  constexpr int64_t kVector = 8;
  constexpr int64_t kTilePixels = 128;
  const auto padded = [](int64_t channels) { return DivideUp(channels, kVector) * kVector; };
  const Image in = regions.in;
  const int64_t bins = regions.out.height * regions.out.width;
  const int64_t pixels = in.height * in.width;
  const int64_t blocks = DivideUp(in.channels, kBlock);

  const auto spread = [=](int64_t item, const Workspace& work, const float* d_out,
                          const float* boxes, const int64_t* starts, float* d_x) {
    const int64_t image = item / blocks;
    const int64_t first = item % blocks * kBlock;
    const int64_t channels = std::min(kBlock, in.channels - first);
    const int64_t stride = padded(channels);
    float* map = work.spare;
    std::fill_n(map, pixels * stride, 0.0f);
    std::fill_n(work.pooled, bins * stride, 0.0f);
    for (int64_t r = starts[image]; r < starts[image + 1]; ++r) {
      cpu::Transpose(d_out + (r * in.channels + first) * bins, bins, work.pooled, stride, bins,
                     channels);
      Box<Taps> box(regions, boxes + 4 * r, stride, work);
      for (int64_t p = 0; p < regions.out.height; ++p) {
        if (box.SelectRow(p).size() == 0) continue;
        box.BinsToStrip();
        box.AddStripToMap(map);
      }
    }
    for (int64_t pixel = 0; pixel < pixels; pixel += kTilePixels) {
      cpu::Transpose(map + pixel * stride, stride, d_x + in.Offset(image, first, 0, 0) + pixel,
                     pixels, channels, std::min(kTilePixels, pixels - pixel));
    }
  };
  const int64_t max_channels = padded(std::min(kBlock, in.channels));
  const int64_t cost = (2 * bins * regions.out.batch / in.batch + pixels) * max_channels;
  EmitJob(emit, regions, {in.batch * blocks, cost, max_channels, pixels * max_channels}, spread,
          emit.In("Out@GRAD"), emit.In("ROIs"), box_starts, emit.Out("X@GRAD"));
}

// Given the gradient of a bin's weights, adds the gradients of its side's near and far corners.
void AddCornerGrads(const Binning& binning, Side<float> side, int64_t bin, const float* d_weights,
                    double& d_near, double& d_far) {
  PreciseWeights by_near(binning, side, bin);
  PreciseWeights by_far = by_near;
  by_near.AddDirection(1, 0);
  by_far.AddDirection(0, 1);
  for (int64_t pixel = by_near.pixels().begin; pixel < by_near.pixels().end; ++pixel) {
    d_near += d_weights[pixel] * by_near.At(pixel)[1];
    d_far += d_weights[pixel] * by_far.At(pixel)[1];
  }
}

void EmitBoxGrad(Emitter& emit, const Regions& regions, Typed<int64_t> box_images) {
  const Image in = regions.in;
  const Image out = regions.out;
  const int64_t bins = out.height * out.width;
  const auto pull = [=](int64_t r, const Workspace& work, const float* d_out, const float* x,
                        const float* boxes, const int64_t* images, float* d_boxes) {
    const float* map = x + in.Offset(images[r], 0, 0, 0);
    const float* corners = boxes + 4 * r;
    float* d_columns = work.spare;
    float* d_rows = d_columns + out.width * in.width;
    std::fill(d_columns, d_rows, 0.0f);
    cpu::Transpose(d_out + r * in.channels * bins, bins, work.pooled, in.channels, bins,
                   in.channels);

    std::array<double, 4> sums{};
    Box<PreciseTaps> box(regions, corners, in.channels, work);
    for (int64_t p = 0; p < out.height; ++p) {
      if (box.SelectRow(p).size() == 0) continue;
      box.MapToStrip(map);
      box.AddColumnGrads(d_columns);
      box.BinsToStrip();
      std::fill_n(d_rows, in.height, 0.0f);
      box.AddRowGrads(map, d_rows);
      AddCornerGrads(regions.binning, SideY(corners, in, out), p, d_rows, sums[1], sums[3]);
    }
    for (int64_t q = 0; q < out.width; ++q) {
      AddCornerGrads(regions.binning, SideX(corners, in, out), q, d_columns + q * in.width, sums[0],
                     sums[2]);
    }
    std::ranges::copy(sums, d_boxes + 4 * r);
  };
  EmitJob(emit, regions, {out.batch, 4 * bins * in.channels, in.channels, WeightCount(regions)},
          pull, emit.In("Out@GRAD"), EmitPermuted(emit, emit.In("X"), ToChannelsLast()),
          emit.In("ROIs"), box_images, emit.Out("ROIs@GRAD"));
}

}  // namespace

template <typename Taps>
bool TryFastSeparable(const RegionPool& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  const Regions regions = RegionsOf(attrs, emit, emit.Out("Out"));
  const int64_t channels = regions.in.channels;
  const int64_t bins = regions.out.height * regions.out.width;
  const auto pool = [=](int64_t r, const Workspace& work, const float* x, const float* boxes,
                        const int64_t* images, float* out) {
    Box<Taps> box(regions, boxes + 4 * r, channels, work);
    for (int64_t p = 0; p < regions.out.height; ++p) {
      box.SelectRow(p);
      box.MapToStrip(x + regions.in.Offset(images[r], 0, 0, 0));
      box.StripToBins();
    }
    cpu::Transpose(work.pooled, channels, out + r * channels * bins, bins, channels, bins);
  };
  const BoxTables tables = PrepareBoxes(attrs, emit);
  EmitJob(emit, regions, {regions.out.batch, 2 * bins * channels, channels}, pool,
          EmitPermuted(emit, emit.In("X"), ToChannelsLast()), emit.In("ROIs"), tables.images,
          emit.Out("Out"));
  return true;
}

template bool TryFastSeparable<PreciseTaps>(const RegionPool&, Emitter&);
template bool TryFastSeparable<AlignTaps>(const RegionPool&, Emitter&);

bool TryFastPreciseGrad(const RegionPool& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  const Regions regions = RegionsOf(attrs, emit, emit.In("Out@GRAD"));
  const BoxTables tables = PrepareBoxes(attrs, emit);
  if (emit.Out("X@GRAD")) EmitMapGrad<PreciseTaps>(emit, regions, tables.starts);
  if (emit.Out("ROIs@GRAD")) EmitBoxGrad(emit, regions, tables.images);
  return true;
}

bool TryFastRoiAlignGrad(const RegionPool& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  EmitMapGrad<AlignTaps>(emit, RegionsOf(attrs, emit, emit.In("Out@GRAD")),
                         PrepareBoxes(attrs, emit).starts);
  return true;
}

}  // namespace skiff::ops
