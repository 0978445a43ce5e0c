// unfold and im2sequence, which write out each window of an image, and fold, which adds them up
// again.

#include <algorithm>

#include "operators/rearrange/family.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {
namespace {

struct Unfold {
  Dims kernels{}, strides{}, paddings{};
  Dims dilations = {1, 1};
  Dims out_stride{};    // of im2sequence
  Dims output_sizes{};  // of fold

  // Axis 0 is the height and axis 1 the width.
  Window Along(size_t axis) const {
    return {kernels[axis], strides[axis], dilations[axis], paddings[axis]};
  }
};

Dim CountAlong(const Unfold& attrs, size_t axis, Dim input) {
  RequirePair("the window", attrs.kernels);
  RequirePair("strides", attrs.strides);
  RequirePair("dilations", attrs.dilations);
  Require(attrs.paddings.size() == 4, "paddings is {}, expected 4 values", attrs.paddings);
  const Dim reach = Dim(attrs.kernels[axis] - 1) * attrs.dilations[axis] + 1;
  const Dim count = CountWindows(input + attrs.paddings[axis] + attrs.paddings[axis + 2] - reach,
                                 attrs.strides[axis]);
  Require(count.MayBeAtLeast(1), "an extent of {} is too small for a window of {}", input,
          attrs.kernels);
  return count;
}

// The pixel in a plane of `x` that a tap of the window at a row and a column reads.
int64_t PixelAt(const Unfold& attrs, const Image& x, int64_t row, int64_t column, int64_t tap) {
  const int64_t h = attrs.Along(0).Source(row, tap / attrs.kernels[1]);
  const int64_t w = attrs.Along(1).Source(column, tap % attrs.kernels[1]);
  return x.Contains(h, w) ? h * x.width + w : kNoSlice;
}

void InferUnfold(const Unfold& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim windows = CountAlong(attrs, 0, x.dim(2)) * CountAlong(attrs, 1, x.dim(3));
  ctx.Output("Y", {x.dtype, {x.dim(0), x.dim(1) * attrs.kernels[0] * attrs.kernels[1], windows}});
}

Resampling<Picks> Unfolding(const Unfold& attrs, const Operand& images) {
  const Image x = ImageOf(images, Layout::kNCHW);
  const int64_t rows = CountAlong(attrs, 0, x.height).value();
  const int64_t columns = CountAlong(attrs, 1, x.width).value();
  Picks pixels{x.height * x.width, Dims(Numel(attrs.kernels) * rows * columns)};
  for (int64_t i = 0; i < pixels.size(); ++i) {
    pixels.sources[i] = PixelAt(attrs, x, i / columns % rows, i % columns, i / (rows * columns));
  }
  return {.outer = x.batch * x.channels, .columns = std::move(pixels)};
}

template <bool kTuned>
void EmitUnfold(const Unfold& attrs, Emitter& emit) {
  EmitResampled(emit, Unfolding(attrs, emit.In("X")), emit.In("X"), emit.Out("Y"), kTuned);
}

template <bool kTuned>
void EmitUnfoldGrad(const Unfold& attrs, Emitter& emit) {
  EmitResampled(emit, Transposed(Unfolding(attrs, emit.In("X"))), emit.In("Y@GRAD"),
                emit.Out("X@GRAD"), kTuned);
}

void InferFold(const Unfold& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dims& size = attrs.output_sizes;
  RequirePair("output_sizes", size);
  const Dim windows = CountAlong(attrs, 0, size[0]) * CountAlong(attrs, 1, size[1]);
  const int64_t taps = Numel(attrs.kernels);
  Require(x.dim(1).MayBeMultipleOf(taps) && x.dim(2).MayBe(windows),
          "{} has the shape {}, expected [batch, channels × {} taps, {} windows]", x, x.shape, taps,
          windows);
  ctx.Output("Y", {x.dtype, {x.dim(0), x.dim(1) / taps, size[0], size[1]}});
}

template <bool kTuned>
void EmitFold(const Unfold& attrs, Emitter& emit) {
  const Operand& y = emit.Out("Y");
  EmitResampled(emit, Transposed(Unfolding(attrs, y)), emit.In("X"), y, kTuned);
}

void FoldGrad(const Unfold& /*attrs*/, Recipe& r) {
  std::vector<AttrDesc> windows = r.op().attrs;
  std::erase_if(windows, [](const AttrDesc& attr) { return attr.name == "output_sizes"; });
  r.Output("X@GRAD", r.In("Y@GRAD").Then("unfold", windows));
}

// The rows and the columns of windows in one image. As in Paddle, Y counts only for several.
std::pair<Dim, Dim> WindowsOf(const Unfold& attrs, const OpContext& ctx, int64_t image) {
  const Operand& x = ctx.In("X");
  const Operand& sizes = ctx.In("Y");
  const auto count = [&](size_t axis) {
    Dim extent = x.dim(2 + static_cast<int>(axis));
    if (sizes && !x.dim(0).Is(1)) {
      RequirePair("out_stride", attrs.out_stride);
      extent = Dim();
      if (sizes.value != nullptr) {
        const auto real = Saturate<int64_t>(sizes.value->data<float>()[2 * image + axis]);
        Require(real >= 0, "{} holds the negative size {}", sizes, real);
        extent = DivideUp(real, attrs.out_stride[axis]);
      }
    }
    return CountAlong(attrs, axis, extent);
  };
  return {count(0), count(1)};
}

void InferIm2Sequence(const Unfold& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireShape(ctx.In("Y"), {x.dim(0), 2});
  RequirePair("kernels", attrs.kernels);
  Dim total = x.dim(0).known() ? 0 : Dim();
  Dims lengths;
  lengths.reserve(x.dim(0).Or(0).value());
  for (int64_t image = 0; total.known() && image < x.size(0); ++image) {
    const auto [rows, columns] = WindowsOf(attrs, ctx, image);
    total = total + rows * columns;
    if (total.known()) lengths.push_back((rows * columns).value());
  }
  ctx.Output("Out", {x.dtype,
                     {total, x.dim(1) * attrs.kernels[0] * attrs.kernels[1]},
                     total.known() ? LoD::FromLengths({lengths}) : LoD::Unknown(1)});
}

// Images of one size share a table.
Resampling<Picks> DescribeIm2Sequence(const Unfold& attrs, const OpContext& ctx) {
  const Image x = ImageOf(ctx.In("X"), Layout::kNCHW);
  const int64_t images = ctx.In("Y") ? x.batch : 1;
  const int64_t taps = Numel(attrs.kernels);
  Picks picks{x.Offset(images, 0, 0, 0), {}};
  for (int64_t image = 0; image < images; ++image) {
    const auto [rows, columns] = WindowsOf(attrs, ctx, image);
    const int64_t windows = (rows * columns).value();
    picks.sources.resize(picks.size() + windows * x.channels * taps);
    const auto own = picks.sources.end() - windows * x.channels * taps;
    for (int64_t window = 0; window < windows; ++window) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t pixel =
            PixelAt(attrs, x, window / columns.value(), window % columns.value(), tap);
        for (int64_t c = 0; c < x.channels; ++c) {
          own[(window * x.channels + c) * taps + tap] =
              pixel == kNoSlice ? kNoSlice : x.Offset(image, c, 0, 0) + pixel;
        }
      }
    }
  }
  return {.outer = x.batch / images, .columns = std::move(picks)};
}

OpDefiner<Unfold> DefineUnfold(OpRegistry& ops, std::string type, std::string window,
                               std::string summary, int rank = 4) {
  return ops.Define<Unfold>(std::move(type), std::move(summary))
      .In("X", {.rank = rank})
      .Attr(std::move(window), &Unfold::kernels, kRequired, AtLeast(1))
      .Attr("strides", &Unfold::strides, {1, 1}, AtLeast(1))
      .Attr("paddings", &Unfold::paddings, {0, 0, 0, 0}, AtLeast(0));
}

}  // namespace

void RegisterUnfolds(OpRegistry& ops) {
  const GradSlots slots{.of = {"X"}, .shapes = {"X"}};
  DefineUnfold(ops, "unfold", "kernel_sizes",
               "The windows of [N, C, H, W] as [N, C × taps, windows]. paddings is "
               "[top, left, bottom, right].")
      .Out("Y")
      .Attr("dilations", &Unfold::dilations, {1, 1}, AtLeast(1))
      .Infer(InferUnfold)
      .Kernel(EmitUnfold<false>)
      .Fast(Always<EmitUnfold<true>>)
      .Grad(slots)
      .Types(kFloatsAndHalf)
      .Kernel(EmitUnfoldGrad<false>)
      .Fast(Always<EmitUnfoldGrad<true>>)
      .Linear();

  DefineUnfold(ops, "fold", "kernel_sizes",
               "Adds windows like those of unfold into images of output_sizes.", /*rank=*/3)
      .Types(kFloatsAndHalf)
      .Out("Y")
      .Attr("dilations", &Unfold::dilations, {1, 1}, AtLeast(1))
      .Attr("output_sizes", &Unfold::output_sizes, kRequired, AtLeast(1))
      .Infer(InferFold)
      .Kernel(EmitFold<false>)
      .Fast(Always<EmitFold<true>>)
      .Grad(slots)
      .Recipe(FoldGrad);

  AsResampling<DescribeIm2Sequence>(
      DefineUnfold(ops, "im2sequence", "kernels",
                   "As unfold, but each image becomes a sequence with a row for each window. In a "
                   "batch of several, Y / out_stride is the height and width of each that counts.")
          .In("Y", {.types = Types<float>{}, .optional = true, .use = Use::kValues})
          .Out("Out")
          .Attr("out_stride", &Unfold::out_stride, {1, 1}, AtLeast(1))
          .Infer(InferIm2Sequence),
      slots)
      .Linear();
}

}  // namespace skiff::ops
