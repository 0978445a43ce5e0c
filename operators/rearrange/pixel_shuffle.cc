// pixel_shuffle and pixel_unshuffle. With the factor r, and in NCHW:
//
//   fine[n, c, h r + i, w r + j] = coarse[n, (c r + i) r + j, h, w]

#include <utility>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/rearrange/family.h"

namespace skiff::ops {
namespace {

struct Shuffle {
  int64_t factor;
  Layout layout;
};

void InferShuffle(const Shuffle& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto [n, c, h, w] = ImageShape::Of(x, attrs.layout);
  const Dim r = attrs.factor;
  Require(c.MayBeMultipleOf((r * r).value()),
          "{} has {} channels, which upscale_factor² = {} does not divide", x, c, r * r);
  ctx.Output("Out", {x.dtype, ImageShape{n, c / (r * r), h * r, w * r}.In(attrs.layout)});
}

StridedCopy DescribeShuffle(const Shuffle& attrs, const Emitter& emit) {
  const Address x = emit.In("X").address;
  const auto [n, channels, h, w, layout] = ImageOf(emit.In("X"), attrs.layout);
  const int64_t r = attrs.factor;
  const int64_t c = channels / (r * r);
  return layout == Layout::kNCHW ? Permute(x, {n, c, r, r, h, w}, {0, 1, 4, 2, 5, 3})
                                 : Permute(x, {n, h, w, c, r, r}, {0, 1, 4, 2, 5, 3});
}

void InferUnshuffle(const Shuffle& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto [n, c, h, w] = ImageShape::Of(x, attrs.layout);
  const int64_t r = attrs.factor;
  Require(h.MayBeMultipleOf(r) && w.MayBeMultipleOf(r),
          "{} is {} high and {} wide, which downscale_factor = {} does not divide", x, h, w, r);
  ctx.Output("Out", {x.dtype, ImageShape{n, c * r * r, h / r, w / r}.In(attrs.layout)});
}

StridedCopy DescribeUnshuffle(const Shuffle& attrs, const Emitter& emit) {
  const Address x = emit.In("X").address;
  const auto [n, c, h, w, layout] = ImageOf(emit.In("X"), attrs.layout);
  const int64_t r = attrs.factor;
  return layout == Layout::kNCHW ? Permute(x, {n, c, h / r, r, w / r, r}, {0, 1, 3, 5, 2, 4})
                                 : Permute(x, {n, h / r, r, w / r, r, c}, {0, 1, 3, 5, 2, 4});
}

// A permutation's gradient is its inverse.
Term Rearranged(const Term& x, const Shuffle& attrs, const char* type, const char* factor) {
  return x.Then(type, {{factor, attrs.factor},
                       {"data_format", attrs.layout == Layout::kNCHW ? "NCHW" : "NHWC"}});
}

void ShuffleGrad(const Shuffle& attrs, Recipe& r) {
  r.Output("X@GRAD", Rearranged(r.In("Out@GRAD"), attrs, "pixel_unshuffle", "downscale_factor"));
}

void UnshuffleGrad(const Shuffle& attrs, Recipe& r) {
  r.Output("X@GRAD", Rearranged(r.In("Out@GRAD"), attrs, "pixel_shuffle", "upscale_factor"));
}

OpDefiner<Shuffle> DefineShuffle(OpRegistry& ops, std::string type, std::string factor,
                                 std::string summary) {
  return ops.Define<Shuffle>(std::move(type), std::move(summary))
      .In("X", {.rank = 4})
      .Out("Out")
      .Attr(std::move(factor), &Shuffle::factor, 1, AtLeast(1))
      .Choice("data_format", &Shuffle::layout, {{"NCHW", Layout::kNCHW}, {"NHWC", Layout::kNHWC}})
      .ChannelsLast(SwitchLayout);
}

}  // namespace

void RegisterPixelShuffles(OpRegistry& ops) {
  DefineShuffle(ops, "pixel_shuffle", "upscale_factor",
                "Moves groups of r² channels into r × r blocks: [N, C r², H, W] becomes "
                "[N, C, H r, W r].")
      .Infer(InferShuffle)
      .Kernel(CopyKernel<DescribeShuffle>)
      .Fast(FastCopyKernel<DescribeShuffle>)
      .Gpu(FastCopyKernel<DescribeShuffle>)
      .Grad({.of = {"X"}})
      .Recipe(ShuffleGrad);

  DefineShuffle(ops, "pixel_unshuffle", "downscale_factor", "The inverse of pixel_shuffle.")
      .Infer(InferUnshuffle)
      .Kernel(CopyKernel<DescribeUnshuffle>)
      .Fast(FastCopyKernel<DescribeUnshuffle>)
      .Gpu(FastCopyKernel<DescribeUnshuffle>)
      .Grad({.of = {"X"}})
      .Recipe(UnshuffleGrad);
}

}  // namespace skiff::ops
