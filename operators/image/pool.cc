#include <cmath>
#include <utility>

#include "framework/memory_meter.h"
#include "operators/common/axes.h"
#include "operators/common/reduce.h"
#include "operators/image/family.h"
#include "operators/image/fast_pool.h"
#include "operators/image/gpu_bodies.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {
namespace {

struct Pool {
  bool average;
  Dims ksize, strides, paddings;
  PaddingAlgorithm padding_algorithm;
  bool global_pooling, adaptive, exclusive, ceil_mode;
  Layout layout;
  bool skips_nan;
  float norm_type;  // of lp_pool2d

  Padding PaddingOf(int axis, Dim input) const {
    const auto i = static_cast<size_t>(axis);
    return ResolvePadding(padding_algorithm, paddings, axis, input, ksize[i], strides[i]);
  }
};

Dim PooledExtent(const Pool& attrs, const Operand& x, int axis, Dim input) {
  // Paddle sets ksize to the input's size. In adaptive mode, ksize is the output's size.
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

TensorMeta Pooled(const Pool& attrs, const Operand& x) {
  const auto [n, c, h, w] = ImageShape::Of(x, attrs.layout);
  Require(h.MayBeAtLeast(1) && w.MayBeAtLeast(1), "{} has the shape {}, with no pixel to pool", x,
          x.shape);
  const ImageShape out{n, c, PooledExtent(attrs, x, 0, h), PooledExtent(attrs, x, 1, w)};
  return {x.dtype, out.In(attrs.layout), x.lod};
}

void InferPool(const Pool& attrs, InferContext& ctx) {
  ctx.Output("Out", Pooled(attrs, ctx.In("X")));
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
          .out = ImageOf({Pooled(attrs, emit.In("X"))}, attrs.layout),
          .y = window(0, in.height),
          .x = window(1, in.width),
          .average = attrs.average,
          .adaptive = adaptive,
          .exclusive = attrs.exclusive,
          .counts_overhang = emit.IsBefore(2'000'000),
          .skips_nan = attrs.skips_nan};
}

void EmitPool(const Pool& attrs, Emitter& emit) {
  emit.Map(kFloatsAndHalf, emit.Out("Out").numel(), BodyOf(attrs, emit), emit.In("X"),
           emit.Out("Out"));
}

bool IsTuned(const Pool& attrs, const Emitter& emit) {
  return emit.In("X").dtype == DType::kFloat32 && attrs.layout == Layout::kNHWC;
}

bool TryFastPool(const Pool& attrs, Emitter& emit) {
  if (!IsTuned(attrs, emit)) return false;
  EmitFastPool(emit, BodyOf(attrs, emit), emit.In("X"), emit.Out("Out"));
  return true;
}

bool TryGpuPool(const Pool& attrs, Emitter& emit) {
  const PoolBody body = BodyOf(attrs, emit);
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  const int64_t plane = body.in.height * body.in.width;
  const int64_t pooled = body.out.height * body.out.width;
  if (body.average && body.adaptive && pooled == 1) {
    EmitFastSum(emit, {x.sizes(), out.sizes(), 1 / static_cast<double>(plane)}, x, out);
    return true;
  }
  if (x.dtype == DType::kFloat64 || !IsNarrow(std::max(x.numel(), out.numel()))) return false;
  const int64_t channels = attrs.layout == Layout::kNHWC ? body.in.channels : 1;
  const PackedRows packs(channels, PackOf(x.dtype));
  const int64_t items = out.numel() / channels * packs.packs();
  const int64_t window =
      body.adaptive ? DivideUp(plane, pooled)
                    : std::min(body.y.size, body.in.height) * std::min(body.x.size, body.in.width);
  const int team = window <= kWarpSize ? 1 : TeamSizeFor({1, window, items});
  const ChannelPacks pixels{packs, Divisor(body.out.width), Divisor(body.out.height)};
  emit.Map(kFloatAndHalf, items, PoolPacksBody{body, pixels, team}, x, out);
  return true;
}

// Returns an absent operand for average pooling.
Typed<int64_t> EmitArgmax(Emitter& emit, const PoolBody& body) {
  if (body.average) return {};
  const Operand argmax = emit.Scratch(DType::kInt64, {body.out.pixels(), body.out.channels});
  emit.Map(kFloatsAndHalf, argmax.numel(), PoolArgmaxBody{body}, emit.In("X"),
           argmax.As<int64_t>());
  return argmax.As<int64_t>();
}

void EmitPoolGrad(const Pool& attrs, Emitter& emit) {
  const PoolBody body = BodyOf(attrs, emit);
  emit.Map(kFloatsAndHalf, emit.In("X").numel(), PoolGradBody{body}, emit.In("Out@GRAD"),
           EmitArgmax(emit, body), emit.Out("X@GRAD"));
}

bool TryFastPoolGrad(const Pool& attrs, Emitter& emit) {
  if (!IsTuned(attrs, emit)) return false;
  EmitFastPoolGrad(emit, BodyOf(attrs, emit), emit.In("X"), emit.In("Out@GRAD"),
                   emit.Out("X@GRAD"));
  return true;
}

// For a given X, pool2d_grad and pool2d_grad_grad are linear, and each is the other's transpose.
void PoolGradBackward(const Pool& /*attrs*/, Recipe& r) {
  r.Output("Out@GRAD@GRAD", r.Reapply("pool2d_grad_grad", {{"DDX", r.In("X@GRAD@GRAD")}}));
  r.Output("X@GRAD", {});
}

void PoolTangentBackward(const Pool& /*attrs*/, Recipe& r) {
  r.Output("DDX@GRAD", r.Reapply("pool2d_grad", {{"Out@GRAD", r.In("DDOut@GRAD")}}));
  r.Output("X@GRAD", {});
}

void InferPoolTangent(const Pool& attrs, InferContext& ctx) {
  RequireSameShape(ctx.In("DDX"), ctx.In("X"));
  ctx.Output("DDOut", Pooled(attrs, ctx.In("X")));
}

void EmitPoolTangent(const Pool& attrs, Emitter& emit) {
  const PoolBody body = BodyOf(attrs, emit);
  const Operand& out = emit.Out("DDOut");
  if (attrs.average) {
    emit.Map(kFloatsAndHalf, out.numel(), body, emit.In("DDX"), out);
  } else {
    emit.Map(kFloatsAndHalf, out.numel(), PickBody{}, emit.In("DDX"), EmitArgmax(emit, body), out);
  }
}

void InferPoolWithMask(const Pool& attrs, InferContext& ctx) {
  const TensorMeta out = Pooled(attrs, ctx.In("X"));
  ctx.Output("Out", out);
  ctx.Output("Mask", {DType::kInt32, ImageShape::Of(out, attrs.layout).In(Layout::kNCHW)});
}

template <bool kTuned>
void EmitPoolWithMask(const Pool& attrs, Emitter& emit) {
  if (!kTuned || !TryFastPool(attrs, emit)) EmitPool(attrs, emit);
  if (const Operand& mask = emit.Out("Mask")) {
    const PoolBody body = BodyOf(attrs, emit);
    emit.Map(Types<int32_t>{}, mask.numel(), PoolMaskBody{body}, mask, EmitArgmax(emit, body));
  }
}

Resampling<Blend> DescribeSums(const Pool& attrs, const Emitter& emit) {
  const PoolBody pool = BodyOf(attrs, emit);
  const auto along = [&](const Window& window, int64_t input, int64_t output) {
    Dim taps = 0;
    for (int64_t i = 0; i < output; ++i)
      taps = taps + std::max<int64_t>(pool.Span(window, i, input, output).Clip(input).size(), 0);
    MemoryMeter::RequireRoom({DType::kFloat64, {2, taps}});  // a source and a weight for each
    Blend sums = Blend::Empty(input, output);
    for (int64_t i = 0; i < output; ++i) {
      sums.NewSlice();
      const Interval pixels = pool.Span(window, i, input, output).Clip(input);
      for (int64_t at = pixels.begin; at < pixels.end; ++at) sums.Add(at, 1);
    }
    return sums;
  };
  const int64_t inner = attrs.layout == Layout::kNHWC ? pool.in.channels : 1;
  return {pool.in.batch * (attrs.layout == Layout::kNHWC ? 1 : pool.in.channels),
          along(pool.y, pool.in.height, pool.out.height),
          along(pool.x, pool.in.width, pool.out.width), inner};
}

void InferLpPool(const Pool& attrs, InferContext& ctx) {
  ctx.Output("out", Pooled(attrs, ctx.In("x")));
}

// As in Paddle, it takes no absolute value, so a norm_type of infinity gives the plain maximum.
void LpPoolRecipe(const Pool& attrs, Recipe& r) {
  const float p = attrs.norm_type;
  Require(p != 0, "norm_type is 0, which is the power of no norm");
  std::vector<AttrDesc> windows;
  for (const AttrDesc& attr : r.op().attrs) {
    if (attr.name == "norm_type" || attr.name == "pooling_type") continue;
    windows.push_back({attr.name == "kernel_size" ? "ksize" : attr.name, attr.value});
  }
  if (std::isinf(p) && p > 0) {
    r.Output("out", r.In("x").Then("pool2d", windows));
    return;
  }
  const Term sums = r.In("x").Then("pow", {{"factor", p}}).Then("sum_pool2d", windows);
  r.Output("out", sums.Then("pow", {{"factor", 1 / p}}));
}

// Adds the attributes that place the windows, whose size has the name `size`.
OpDefiner<Pool> WithWindows(OpDefiner<Pool> op, std::string size) {
  return op.Attr(std::move(size), &Pool::ksize, {})
      .OrVariable()
      .Attr("strides", &Pool::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &Pool::paddings, {0, 0}, AtLeast(0))
      .Choice("padding_algorithm", &Pool::padding_algorithm, kPaddingNames)
      .Attr("global_pooling", &Pool::global_pooling, false)
      .Attr("adaptive", &Pool::adaptive, false)
      .Attr("exclusive", &Pool::exclusive, true)
      .Attr("ceil_mode", &Pool::ceil_mode, false)
      .Choice("data_format", &Pool::layout, kLayoutNames);
}

OpDefiner<Pool> DefinePool(OpRegistry& ops, std::string type, std::string summary) {
  return WithWindows(ops.Define<Pool>(std::move(type), std::move(summary))
                         .Types(kFloatsAndHalf)
                         .In("X", {.rank = 4})
                         .Choice("pooling_type", &Pool::average, {{"max", false}, {"avg", true}}),
                     "ksize");
}

void DefineLpPool(OpRegistry& ops) {
  WithWindows(ops.Define<Pool>("lp_pool2d",
                               "(Σ xᵖ)^(1 / p) over each window of pool2d, where p is norm_type.")
                  .Types(kFloats)
                  .In("x", {.rank = 4}),
              "kernel_size")
      .Out("out")
      .Attr("norm_type", &Pool::norm_type, kRequired)
      .Neutral("pooling_type", "lp")
      .Infer(InferLpPool)
      .Recipe(LpPoolRecipe);

  auto sums = ops.Define<Pool>("sum_pool2d", "The sum over each window of pool2d.");
  sums.Types(kFloats).In("X", {.rank = 4}).Out("Out").Infer(InferPool).ChannelsLast(SwitchLayout);
  AsResampling<DescribeSums>(WithWindows(sums, "ksize"), {.of = {"X"}, .shapes = {"X"}}).Linear();
}

}  // namespace

void RegisterPooling(OpRegistry& ops) {
  DefinePool(ops, "pool2d",
             "The maximum or the average in each window. With adaptive, ksize is the size of "
             "the output. With exclusive, an average leaves the padding out, and is 0 if "
             "that leaves nothing. A maximum is NaN if its window holds one.")
      .Out("Out")
      .Infer(InferPool)
      .Kernel(EmitPool)
      .Fast(TryFastPool)
      .Gpu(TryGpuPool)
      .ChannelsLast(SwitchLayout)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Kernel(EmitPoolGrad)
      .Fast(TryFastPoolGrad)
      .Backward(PoolGradBackward);
  DefinePool(ops, "pool2d_grad_grad", "The derivative of pool2d at X in the direction DDX.")
      .In("DDX")
      .Out("DDOut")
      .Infer(InferPoolTangent)
      .Kernel(EmitPoolTangent)
      .Backward(PoolTangentBackward);

  DefineLpPool(ops);

  Pool with_index{};
  with_index.skips_nan = true;
  ops.Define<Pool>("max_pool2d_with_index",
                   "The maximum in each window, as in pool2d, except that it passes over NaN. "
                   "Mask is its h × W + w, or -1.",
                   with_index)
      .Types(kFloatsAndHalf)
      .In("X", {.rank = 4})
      .Out("Out")
      .Out("Mask", {.types = Types<int32_t>{}, .optional = true})
      .Attr("ksize", &Pool::ksize, {})
      .Attr("strides", &Pool::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &Pool::paddings, {0, 0}, AtLeast(0))
      .Attr("global_pooling", &Pool::global_pooling, false)
      .Attr("adaptive", &Pool::adaptive, false)
      .Attr("ceil_mode", &Pool::ceil_mode, false)
      .Infer(InferPoolWithMask)
      .Kernel(EmitPoolWithMask<false>)
      .Fast(Always<EmitPoolWithMask<true>>)
      .ChannelsLast(SwitchLayout)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe([](const Pool& /*attrs*/, Recipe& r) {
        r.Output("X@GRAD", r.Reapply("pool2d_grad", {}));
      });
}

}  // namespace skiff::ops
