// In mobile networks, the largest tensors are those that a depthwise convolution reads, and it does
// so little with each element that it waits for memory. Here that tensor never exists: a band of
// its rows is computed, used while it is in the L2 cache, and replaced by the next.

#include "operators/fused/banded_conv.h"

#include <algorithm>

#include "operators/conv/depthwise_conv.h"
#include "operators/conv/gemm_conv.h"
#include "operators/cpu/depthwise.h"

namespace skiff::ops {
namespace {

// Half of a small L2 cache, which leaves room for what passes through.
constexpr int64_t kBandFloats = 64 << 10;
// A smaller image stays close enough to be computed whole.
constexpr int64_t kMinBandedFloats = 6 * kBandFloats;

// Cuts the rows of a depthwise convolution's output into bands.
class Bands {
 public:
  explicit Bands(const ConvGeometry& g)
      : g_(g),
        reach_(g.y.Source(0, g.y.size - 1) + g.y.pad + 1),
        height_(std::max<int64_t>(1, (kBandFloats / row_size() - reach_) / g.y.stride + 1)) {}

  int64_t row_size() const { return g_.in.width * g_.in.channels; }
  int64_t per_image() const { return DivideUp(g_.out.height, height_); }
  int64_t buffer_size() const {
    return std::min(g_.in.height, (height_ - 1) * g_.y.stride + reach_) * row_size();
  }

  Interval Outputs(int64_t band) const {
    return Interval{band * height_, (band + 1) * height_}.Clip(g_.out.height);
  }
  Interval Inputs(int64_t band) const {
    const Interval rows = Outputs(band);
    return Interval{g_.y.Source(rows.begin, 0), g_.y.Source(rows.end - 1, 0) + reach_}.Clip(
        g_.in.height);
  }

 private:
  ConvGeometry g_;
  int64_t reach_;   // of a window, in input rows
  int64_t height_;  // of a band, in output rows
};

// The output rows `outputs` of one image, from a buffer that holds its input rows `held`.
void ConvolveBand(const ConvGeometry& g, const float* buffer, Interval held, const float* filter,
                  Interval outputs, const cpu::Destination& out) {
  cpu::DepthwiseSource source{buffer, g.in, g.y, g.x, filter, outputs, g.out.width};
  source.in.height = held.size();
  source.y.pad += held.begin;
  cpu::DepthwiseRows(source, out);
}

// Returns a step on the operands of `EmitBandedConv`, with a buffer of `images` whole images.
auto InGroupsOfImages(const GemmConvolver& convolver, const ConvGeometry& g, int64_t images,
                      Activation first, Activation second) {
  return [=](Threads& threads, const float* input, const float* head_filter, const float* head_bias,
             const float* filter, const float* bias, const float* residual, float* edges,
             float* buffer, float* output) {
    const cpu::Destination out{output, g.out.channels, bias, residual, second};
    const int64_t pixels = g.in.height * g.in.width;
    for (int64_t image = 0; image < g.in.batch; image += images) {
      ConvGeometry group = g;
      group.in.batch = group.out.batch = std::min(images, g.in.batch - image);
      convolver.Convolve(
          threads, {input, head_filter, edges, {buffer, g.in.channels, head_bias, nullptr, first}},
          {image * pixels, (image + group.in.batch) * pixels});
      ConvolveDepthwise(threads, group, buffer, filter, out.From(g.out.Offset(image, 0, 0, 0)));
    }
  };
}

// The same with a buffer of one band for each worker.
auto InBands(const GemmConvolver& convolver, const ConvGeometry& geometry, Activation first,
             Activation second) {
  const Bands bands(geometry);
  const int64_t buffer_size = bands.buffer_size();
  return [=, g = geometry](Threads& threads, const float* input, const float* head_filter,
                           const float* head_bias, const float* filter, const float* bias,
                           const float* residual, float* edges, float* buffers, float* output) {
    const cpu::Destination out{output, g.out.channels, bias, residual, second};
    const auto run_bands = [&](int64_t begin, int64_t end, int worker) {
      Threads alone(1);
      float* buffer = buffers + worker * buffer_size;
      Interval held{0, 0};
      for (int64_t i = begin; i < end; ++i) {
        const int64_t image = i / bands.per_image();
        const int64_t band = i % bands.per_image();
        const Interval needed = bands.Inputs(band);
        // The rows that it shares with the band before move up.
        const int64_t kept = band > 0 ? std::max<int64_t>(0, held.end - needed.begin) : 0;
        if (kept > 0 && kept < held.size()) {
          std::copy(buffer + (held.size() - kept) * bands.row_size(),
                    buffer + held.size() * bands.row_size(), buffer);
        }
        held = needed;
        const int64_t top = image * g.in.height;
        const Interval rows = bands.Outputs(band);
        const cpu::Destination band_out = out.From(g.out.Offset(image, 0, rows.begin, 0));
        const GemmConvolver::Data head{
            input,
            head_filter,
            edges + worker * convolver.windows().edges_size(),
            {buffer + kept * bands.row_size(), g.in.channels, head_bias, nullptr, first},
            {band_out.data, static_cast<size_t>(g.out.Offset(0, 0, rows.size(), 0))}};
        convolver.Convolve(alone, head,
                           {(top + held.begin + kept) * g.in.width, (top + held.end) * g.in.width});
        ConvolveBand(g, buffer, held, filter, rows, band_out);
      }
    };
    threads.ParallelFor(g.in.batch * bands.per_image(), 2 * buffer_size, run_bands);
  };
}

}  // namespace

void EmitBandedConv(Emitter& emit, const ConvGeometry& head_geometry, const ConvOperands& head,
                    const ConvGeometry& geometry, const ConvOperands& depthwise) {
  const GemmConvolver convolver(head_geometry, head.filter_type);
  const Operand input = convolver.windows().EmitSource(emit, head.input);
  const auto emit_step = [&](const auto& step, int64_t buffers, int64_t floats) {
    emit.Host<float>(step, input, head.filter, head.epilogue.bias, depthwise.filter,
                     depthwise.epilogue.bias, depthwise.epilogue.residual,
                     convolver.EmitEdges(emit), emit.Scratch(DType::kFloat32, {buffers, floats}),
                     depthwise.output);
  };
  const int64_t image_size = geometry.in.Offset(1, 0, 0, 0);
  if (image_size < kMinBandedFloats) {
    const int64_t images = std::min(geometry.in.batch, DivideUp(kBandFloats, image_size));
    emit_step(InGroupsOfImages(convolver, geometry, images, head.epilogue.activation,
                               depthwise.epilogue.activation),
              images, image_size);
  } else {
    emit_step(InBands(convolver, geometry, head.epilogue.activation, depthwise.epilogue.activation),
              emit.workers(), Bands(geometry).buffer_size());
  }
}

}  // namespace skiff::ops
