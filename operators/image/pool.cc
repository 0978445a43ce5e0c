#include "operators/cpu/pool.h"

#include <algorithm>
#include <array>

#include "operators/common/axes.h"
#include "operators/families.h"
#include "operators/image/bodies.h"

namespace skiff::ops {
namespace {

struct Pool {
  bool average;
  Dims ksize, strides, paddings;
  PaddingAlgorithm padding_algorithm;
  bool global_pooling, adaptive, exclusive, ceil_mode;
  Layout layout;

  Padding PaddingOf(int axis, Dim input) const {
    const auto i = static_cast<size_t>(axis);
    return ResolvePadding(padding_algorithm, paddings, axis, input, ksize[i], strides[i]);
  }
};

Dim PooledExtent(const Pool& attrs, const Operand& x, int axis, Dim input) {
  // Paddle sets ksize to the input's size, which with adaptive is the output's too.
  if (attrs.global_pooling) return attrs.adaptive ? input : 1;
  RequirePair("ksize", attrs.ksize);
  RequirePair("strides", attrs.strides);
  const int64_t size = attrs.ksize[static_cast<size_t>(axis)];
  const int64_t stride = attrs.strides[static_cast<size_t>(axis)];
  Require(size >= 1, "ksize is {}, expected sizes of at least 1", attrs.ksize);
  if (attrs.adaptive) return size;

  const Padding padding = attrs.PaddingOf(axis, input);
  const Dim travel =
      input + padding.before + padding.after - size + (attrs.ceil_mode ? stride - 1 : 0);
  const Dim windows = CountWindows(travel, stride);
  Require(windows.MayBeAtLeast(1), "{} has the shape {}, which is too small for ksize {}", x,
          x.shape, attrs.ksize);
  return windows;
}

void InferPool(const Pool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto [n, c, h, w] = ImageShape::Of(x, attrs.layout);
  Require(h.MayBeAtLeast(1) && w.MayBeAtLeast(1), "{} has the shape {}, with no pixel to pool", x,
          x.shape);
  const ImageShape out{n, c, PooledExtent(attrs, x, 0, h), PooledExtent(attrs, x, 1, w)};
  ctx.Output("Out", {x.dtype, out.In(attrs.layout), x.lod});
}

PoolBody BodyOf(const Pool& attrs, const Emitter& emit) {
  const Image in = ImageOf(emit.In("X"), attrs.layout);
  const bool adaptive = attrs.adaptive || attrs.global_pooling;
  const auto window = [&](int axis, int64_t input) -> Window {
    if (adaptive) return {};
    const auto i = static_cast<size_t>(axis);
    return {attrs.ksize[i], attrs.strides[i], 1, attrs.PaddingOf(axis, input).before.value()};
  };
  return {.in = in,
          .out = ImageOf(emit.Out("Out"), attrs.layout),
          .y = window(0, in.height),
          .x = window(1, in.width),
          .average = attrs.average,
          .adaptive = adaptive,
          .exclusive = attrs.exclusive};
}

void EmitPool(const Pool& attrs, Emitter& emit) {
  emit.Map(kFloats, emit.Out("Out").numel(), BodyOf(attrs, emit), emit.In("X"), emit.Out("Out"));
}

void EmitChannelsLastPool(Emitter& emit, const PoolBody& body, const Operand& x,
                          const Operand& out) {
  const auto pool = [body](Threads& threads, const float* input, float* output) {
    const int64_t channels = body.in.channels;
    const int64_t cost = channels * DivideUp(body.in.pixels(), body.out.pixels()) / 4 + 20;
    threads.ParallelFor(body.out.pixels(), cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / body.out.width;
        const PoolBody::Patch patch = body.PatchAt(row % body.out.height, i % body.out.width);
        const bool empty = patch.rows.size() == 0 || patch.columns.size() == 0;
        const int64_t corner =
            body.in.Offset(row / body.out.height, 0, patch.rows.begin, patch.columns.begin);
        const cpu::Pixels pixels{input + (empty ? 0 : corner), patch.rows.size(),
                                 patch.columns.size(), body.in.width * channels, channels};
        if (body.average) {
          cpu::SumPixels(pixels, 1.0f / static_cast<float>(patch.divisor), output + i * channels);
        } else {
          cpu::MaxPixels(pixels, output + i * channels);
        }
      }
    });
  };
  emit.Host<float>(pool, x, out);
}

bool EmitFastPool(const Pool& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32 || attrs.layout != Layout::kNHWC) return false;
  const PoolBody body = BodyOf(attrs, emit);
  const bool whole_image = body.adaptive && body.out.height == 1 && body.out.width == 1;
  if (!whole_image || body.in.height == 1) {
    EmitChannelsLastPool(emit, body, x, emit.Out("Out"));
    return true;
  }
  // Each row first, then the rows: threads can share that, and the sums stay short and accurate.
  PoolBody each_row = body;
  PoolBody rows = body;
  each_row.out.height = body.in.height;
  rows.in = each_row.out;
  const Operand partial = emit.Scratch(x.dtype, {each_row.out.pixels(), body.in.channels});
  EmitChannelsLastPool(emit, each_row, x, partial);
  EmitChannelsLastPool(emit, rows, partial, emit.Out("Out"));
  return true;
}

}  // namespace

void RegisterPooling(OpRegistry& ops) {
  ops.Define<Pool>("pool2d",
                   "The maximum or the average in each window. With adaptive, ksize is the size of "
                   "the output. With exclusive, an average leaves the padding out, and is 0 if "
                   "that leaves nothing.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .Out("Out")
      .Choice("pooling_type", &Pool::average, {{"max", false}, {"avg", true}})
      .Attr("ksize", &Pool::ksize, {})
      .OrVariable()
      .Attr("strides", &Pool::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &Pool::paddings, {0, 0}, AtLeast(0))
      .Choice("padding_algorithm", &Pool::padding_algorithm, kPaddingNames)
      .Attr("global_pooling", &Pool::global_pooling, false)
      .Attr("adaptive", &Pool::adaptive, false)
      .Attr("exclusive", &Pool::exclusive, true)
      .Attr("ceil_mode", &Pool::ceil_mode, false)
      .Choice("data_format", &Pool::layout, kLayoutNames)
      .Infer(InferPool)
      .Kernel(EmitPool)
      .Fast(EmitFastPool)
      .ChannelsLast(SwitchLayout);
}

}  // namespace skiff::ops
