// The weights of a box are worked out once for all channels. With channels innermost, a row of bins
// is then two weighted sums: over the map's rows, and over the columns of that.

#include "operators/region/fast_separable.h"

#include <algorithm>
#include <span>

#include "operators/common/strided_copy.h"
#include "operators/cpu/copy.h"
#include "operators/cpu/elementwise.h"

namespace skiff::ops {
namespace {

// One worker's memory.
struct Workspace {
  float* weights;   // a row of the map's extent for each column of bins, then one for the bin row
  Interval* spans;  // the pixels that each column of bins touches
  float* strip;     // [width, channels]: the map summed over the rows of one bin
  float* pooled;    // [bins, channels]
};

// Sums a bin's taps into `weights`, by pixel, and returns the pixels that have one.
template <typename Taps>
Interval GatherTaps(const Binning& binning, Side<float> side, int64_t bin, float* weights) {
  Interval span{side.extent, 0};
  Taps::ForEach(binning, side, bin, [&](int64_t pixel, float /*weight*/) {
    span = {std::min(span.begin, pixel), std::max(span.end, pixel + 1)};
  });
  if (span.size() == 0) return {0, 0};
  std::fill(weights + span.begin, weights + span.end, 0.0f);
  Taps::ForEach(binning, side, bin, [&](int64_t pixel, float weight) { weights[pixel] += weight; });
  return span;
}

std::span<const float> Within(const float* weights, Interval span) {
  return {weights + span.begin, weights + span.end};
}

// `map` is one NHWC image, and `result` one box's [channels, bins].
template <typename Taps>
void PoolBox(const Regions& regions, const float* map, const float* box, const Workspace& work,
             float* result) {
  const auto& [binning, in, out] = regions;
  const int64_t channels = in.channels;

  Interval columns{in.width, 0};
  for (int64_t q = 0; q < out.width; ++q) {
    const Interval span =
        GatherTaps<Taps>(binning, SideX(box, in, out), q, work.weights + q * in.width);
    work.spans[q] = span;
    if (span.size() == 0) continue;
    columns = {std::min(columns.begin, span.begin), std::max(columns.end, span.end)};
  }
  if (columns.size() == 0) columns = {0, 0};

  float* row_weights = work.weights + out.width * in.width;
  for (int64_t p = 0; p < out.height; ++p) {
    const Interval rows = GatherTaps<Taps>(binning, SideY(box, in, out), p, row_weights);
    cpu::WeightedSum(map + (rows.begin * in.width + columns.begin) * channels, in.width * channels,
                     Within(row_weights, rows), work.strip + columns.begin * channels,
                     columns.size() * channels);
    for (int64_t q = 0; q < out.width; ++q) {
      cpu::WeightedSum(work.strip + work.spans[q].begin * channels, channels,
                       Within(work.weights + q * in.width, work.spans[q]),
                       work.pooled + (p * out.width + q) * channels, channels);
    }
  }
  const int64_t bins = out.height * out.width;
  cpu::Transpose(work.pooled, channels, result, bins, channels, bins);
}

}  // namespace

template <typename Taps>
void EmitFastSeparable(Emitter& emit, const Regions& regions, Typed<int64_t> images) {
  const Image in = regions.in;
  const Image out = regions.out;
  const int64_t box_size = out.channels * out.height * out.width;
  const int64_t strip_size = in.width * in.channels;
  const int64_t weights_size = out.width * in.width + in.height;
  const auto per_worker = [&](DType dtype, int64_t size) {
    return emit.Scratch(dtype, {emit.workers(), size});
  };

  const auto pool = [=](Threads& threads, const float* x, const float* boxes, const int64_t* image,
                        float* weights, Interval* spans, float* strip, float* pooled,
                        float* result) {
    threads.ParallelFor(out.batch, 2 * box_size, [&](int64_t begin, int64_t end, int worker) {
      const Workspace work{weights + worker * weights_size, spans + worker * out.width,
                           strip + worker * strip_size, pooled + worker * box_size};
      for (int64_t r = begin; r < end; ++r) {
        PoolBox<Taps>(regions, x + image[r] * in.height * strip_size, boxes + 4 * r, work,
                      result + r * box_size);
      }
    });
  };
  emit.Host<float>(pool, EmitPermuted(emit, emit.In("X"), ToChannelsLast()), emit.In("ROIs"),
                   images, per_worker(DType::kFloat32, weights_size),
                   per_worker(DType::kInt64, 2 * out.width).template As<Interval>(),
                   per_worker(DType::kFloat32, strip_size), per_worker(DType::kFloat32, box_size),
                   emit.Out("Out"));
}

template void EmitFastSeparable<PreciseTaps>(Emitter&, const Regions&, Typed<int64_t>);
template void EmitFastSeparable<AlignTaps>(Emitter&, const Regions&, Typed<int64_t>);

}  // namespace skiff::ops
