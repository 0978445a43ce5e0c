// max_pool3d_with_index, fractional_max_pool2d and fractional_max_pool3d. They differ only in where
// their windows lie, which is worked out for each axis while planning.

#include <algorithm>

#include "operators/image/bodies.h"
#include "operators/image/family.h"
#include "operators/sequence/sequences.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

// Emits the pooling of `x`, where `window(axis, i)` is the range that output i covers along a
// spatial axis.
void EmitMaximaInWindows(Emitter& emit, const Operand& x, const Operand& out, const Operand& mask,
                         const std::function<Interval(size_t, int64_t)>& window) {
  WindowMaximumBody body{{1, 1, 1}, {1, 1, 1}};
  std::vector<Interval> windows;
  if (x.rank() == 4) windows.push_back({0, 1});  // An image is a volume that is one deep.
  for (int axis = 2; axis < x.rank(); ++axis) {
    body.in[axis + 3 - x.rank()] = x.size(axis);
    body.out[axis + 3 - x.rank()] = out.size(axis);
    for (int64_t i = 0; i < out.size(axis); ++i)
      windows.push_back(window(axis - 2, i).Clip(x.size(axis)));
  }
  emit.Map(kFloats, out.numel(), body, x, TableOfStructs(emit, windows), out, mask.As<int32_t>());
}

// Adds each element of `d_out` to the pixel that `mask` names, if it names one.
Term ScatterByMask(const Term& d_out, const Term& mask, const Term& x) {
  Recipe& r = x.recipe();
  const auto flat = [](const Term& term) {
    return term.Then("flatten_contiguous_range", {{"start_axis", 2}, {"stop_axis", -1}});
  };
  const Term index = Combine("elementwise_max", mask, FullLike(mask, 0));
  const Term value = r.Apply(
      "where",
      {{"Condition", Combine("equal", index, mask)}, {"X", d_out}, {"Y", FullLike(d_out, 0)}});
  const Term sums =
      r.Apply("put_along_axis",
              {{"Input", flat(FullLike(x, 0))}, {"Index", flat(index)}, {"Value", flat(value)}},
              {{"Axis", 2}, {"Reduce", "add"}});
  return ReshapeLike(sums, x);
}

struct MaxPool3d {
  Dims ksize, strides, paddings;
  bool global_pooling, adaptive, ceil_mode;
};

void InferMaxPool3d(const MaxPool3d& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(attrs.global_pooling ||
              (attrs.ksize.size() == 3 && attrs.strides.size() == 3 && attrs.paddings.size() == 3),
          "ksize is {}, strides {} and paddings {}; each needs values for 3 axes", attrs.ksize,
          attrs.strides, attrs.paddings);
  Shape shape = x.shape;
  for (size_t i = 0; i < 3; ++i) {
    Dim& extent = shape[i + 2];
    Require(extent.MayBeAtLeast(1), "{} has the shape {}, with no pixel to pool", x, x.shape);
    if (attrs.global_pooling) {
      if (!attrs.adaptive) extent = 1;  // Paddle sets ksize to the input's size.
    } else if (attrs.adaptive) {
      extent = attrs.ksize[i];
    } else {
      const Dim travel = extent + Dim(attrs.paddings[i]) * 2 - attrs.ksize[i];
      extent =
          CountWindows(travel + (attrs.ceil_mode ? attrs.strides[i] - 1 : 0), attrs.strides[i]);
    }
    Require(extent.MayBeAtLeast(1), "{} has the shape {}, which is too small for ksize {}", x,
            x.shape, attrs.ksize);
  }
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("Mask", {DType::kInt32, shape});
}

void EmitMaxPool3d(const MaxPool3d& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  EmitMaximaInWindows(emit, x, out, emit.Out("Mask"), [&](size_t axis, int64_t i) {
    if (attrs.adaptive || attrs.global_pooling)
      return PartOf(x.shape[axis + 2].value(), out.shape[axis + 2].value(), i);
    const int64_t begin = i * attrs.strides[axis] - attrs.paddings[axis];
    return Interval{begin, begin + attrs.ksize[axis]};
  });
}

struct FractionalPool {
  Dims output_size, kernel_size;
  float random_u;
};

void InferFractionalPool(const FractionalPool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("x");
  if (attrs.random_u == 0) {
    Fail(ErrorKind::kUnsupported, "random_u is 0, and windows drawn at random are not supported");
  }
  const size_t axes = x.shape.size() - 2;
  Require(attrs.output_size.size() == axes && attrs.kernel_size.size() == axes,
          "output_size is {} and kernel_size {}; each needs values for {} axes", attrs.output_size,
          attrs.kernel_size, axes);
  Shape shape = x.shape;
  for (size_t i = 0; i < axes; ++i) {
    const Dim needed = Dim(attrs.output_size[i]) + std::max<int64_t>(attrs.kernel_size[i] - 1, 0);
    Require(shape[i + 2].MayBeAtLeast(needed.value()),
            "{} has the shape {}, which is too small for output_size {} and kernel_size {}", x,
            x.shape, attrs.output_size, attrs.kernel_size);
    shape[i + 2] = attrs.output_size[i];
  }
  ctx.Output("out", {x.dtype, shape});
  ctx.Output("mask", {DType::kInt32, shape});
}

// Window i starts at ⌊(i + u) α⌋ - ⌊u α⌋ (Graham, "Fractional Max-Pooling"). With a kernel of 0, it
// ends where the next starts. The arithmetic is float32, as in Paddle, because it is rounded down.
Interval FractionalWindow(int64_t in, int64_t out, int64_t kernel, float u, int64_t i) {
  const auto real = [](int64_t n) { return static_cast<float>(n); };
  const int64_t steps = kernel > 0 ? out - 1 : out;
  const float alpha = steps > 0 ? real(in - kernel) / real(steps) : 0;
  if (kernel == 0) {
    // This keeps the first and the last window within a pixel of the others' size.
    const int64_t size = in / out;
    u *= std::min(real(size + 2) / alpha - 1, real(in + 1 - size) / alpha - real(out - 1));
  }
  const auto start = [&](int64_t k) {
    return Saturate<int64_t>((real(k) + u) * alpha) - Saturate<int64_t>(u * alpha);
  };
  return {start(i), kernel > 0 ? start(i) + kernel : start(i + 1)};
}

void EmitFractionalPool(const FractionalPool& attrs, Emitter& emit) {
  const Operand& x = emit.In("x");
  EmitMaximaInWindows(emit, x, emit.Out("out"), emit.Out("mask"), [&](size_t axis, int64_t i) {
    return FractionalWindow(x.shape[axis + 2].value(), attrs.output_size[axis],
                            attrs.kernel_size[axis], attrs.random_u, i);
  });
}

void DefineFractionalPool(OpRegistry& ops, int axes, std::string summary) {
  ops.Define<FractionalPool>(Format("fractional_max_pool{}d", axes), std::move(summary))
      .Types(kFloats)
      .In("x", {.rank = axes + 2})
      .Out("out")
      .Out("mask", {.types = Types<int32_t>{}, .optional = true})
      .Attr("output_size", &FractionalPool::output_size, kRequired, AtLeast(1))
      .Attr("kernel_size", &FractionalPool::kernel_size, Dims(axes, 0), AtLeast(0))
      .Attr("random_u", &FractionalPool::random_u, 0, Between(0, 1))
      .Ignore("return_mask")
      .Infer(InferFractionalPool)
      .Kernel(EmitFractionalPool)
      .Grad({.of = {"x"}, .reads = {"x"}})
      .Recipe([](const FractionalPool& /*attrs*/, Recipe& r) {
        const Term mask = r.Reapply(r.op().type.substr(0, r.op().type.rfind('_')), {}, "mask");
        r.Output("x@GRAD", ScatterByMask(r.In("out@GRAD"), mask, r.In("x")));
      });
}

}  // namespace

void RegisterPoolingWithIndex(OpRegistry& ops) {
  ops.Define<MaxPool3d>("max_pool3d_with_index",
                        "As max_pool2d_with_index, for volumes. Mask is (d × H + h) × W + w.")
      .Types(kFloats)
      .In("X", {.rank = 5})
      .Out("Out")
      .Out("Mask", {.types = Types<int32_t>{}, .optional = true})
      .Attr("ksize", &MaxPool3d::ksize, {}, AtLeast(1))
      .Attr("strides", &MaxPool3d::strides, {1, 1, 1}, AtLeast(1))
      .Attr("paddings", &MaxPool3d::paddings, {0, 0, 0}, AtLeast(0))
      .Attr("global_pooling", &MaxPool3d::global_pooling, false)
      .Attr("adaptive", &MaxPool3d::adaptive, false)
      .Attr("ceil_mode", &MaxPool3d::ceil_mode, false)
      .Infer(InferMaxPool3d)
      .Kernel(EmitMaxPool3d)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe([](const MaxPool3d& /*attrs*/, Recipe& r) {
        const Term mask = r.Reapply("max_pool3d_with_index", {}, "Mask");
        r.Output("X@GRAD", ScatterByMask(r.In("Out@GRAD"), mask, r.In("X")));
      });

  DefineFractionalPool(ops, 2,
                       "As max_pool2d_with_index, with output_size windows that are spread "
                       "unevenly, as random_u decides. With a kernel_size of 0, they tile x.");
  DefineFractionalPool(ops, 3, "As fractional_max_pool2d, for volumes.");
}

}  // namespace skiff::ops
