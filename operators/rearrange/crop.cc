// crop and crop_tensor, which are paddings by negative amounts, and their opposite,
// pad_constant_like.

#include "operators/rearrange/family.h"
#include "operators/rearrange/pad.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {
namespace {

struct Crop {
  bool takes_lists = false;  // Whether it is crop_tensor.
  Dims shape{}, offsets{};
};

Shape CropOffsets(const Crop& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto given = attrs.takes_lists ? IntsFrom(ctx, {"OffsetsTensor", "Offsets"}, attrs.offsets)
                                       : IntsFrom(ctx, {"Offsets"}, attrs.offsets);
  Shape offsets = given.value_or(Shape(x.shape.size()));
  if (offsets.empty()) offsets.resize(x.shape.size(), 0);
  Require(offsets.size() == x.shape.size(), "the offsets are {}, but {} has the shape {}", offsets,
          x, x.shape);
  return offsets;
}

// Checks that a part of X with these extents lies within it. An extent of -1 reaches to the end.
Shape CroppedShape(const Crop& attrs, const OpContext& ctx, Shape shape) {
  const Operand& x = ctx.In("X");
  const Shape offsets = CropOffsets(attrs, ctx);
  bool fits = shape.size() == offsets.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const Dim rest = x.shape[axis] - offsets[axis];
    if (shape[axis].Is(-1)) shape[axis] = rest;
    fits = offsets[axis].MayBeAtLeast(0) && shape[axis].MayBeAtLeast(0) &&
           (rest - shape[axis]).MayBeAtLeast(0);
  }
  Require(fits, "{} has the shape {}, which does not hold a part of {} at the offsets {}", x,
          x.shape, shape, offsets);
  return shape;
}

void InferCrop(const Crop& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape shape(attrs.shape.begin(), attrs.shape.end());
  if (attrs.takes_lists) {
    shape = IntsFrom(ctx, {"ShapeTensor", "Shape"}, attrs.shape).value_or(Shape(x.shape.size()));
  } else if (ctx.In("Y")) {
    shape = ctx.In("Y").shape;
  }
  ctx.Output("Out", {x.dtype, CroppedShape(attrs, ctx, shape)});
}

// Paddle's gradient operators are given neither Y nor the shape's tensors.
void InferCropGrad(const Crop& attrs, InferContext& ctx) {
  CroppedShape(attrs, ctx, ctx.In("Out@GRAD").shape);
  ctx.Output("X@GRAD", {ctx.In("Out@GRAD").dtype, ctx.In("X").shape, ctx.In("X").lod});
}

// Places `x` in `out`, with its first element `sign` × `offsets` from that of `out`.
void EmitPlaced(Emitter& emit, const Operand& x, const Operand& out, const Shape& offsets, int sign,
                bool tuned, const Operand& filler = {}) {
  std::vector<Padding> paddings;
  for (int axis = 0; const Dim offset : offsets) {
    paddings.push_back({offset * sign, out.dim(axis) - x.dim(axis) - offset * sign});
    ++axis;
  }
  EmitResampled(emit, PaddingOf(x, paddings, Border::kConstant), x, out, tuned, filler);
}

template <bool kTuned>
void EmitCrop(const Crop& attrs, Emitter& emit) {
  EmitPlaced(emit, emit.In("X"), emit.Out("Out"), CropOffsets(attrs, emit), -1, kTuned);
}

template <bool kTuned>
void EmitCropGrad(const Crop& attrs, Emitter& emit) {
  EmitPlaced(emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"), CropOffsets(attrs, emit), 1, kTuned);
}

void DefineCrop(OpDefiner<Crop> op) {
  op.Out("Out")
      .Attr("shape", &Crop::shape, {})
      .Attr("offsets", &Crop::offsets, {})
      .Infer(InferCrop)
      .Kernel(EmitCrop<false>)
      .Fast(Always<EmitCrop<true>>)
      .Grad({.of = {"X"}, .shapes = {"X", "Y"}})
      .Infer(InferCropGrad)
      .Kernel(EmitCropGrad<false>)
      .Fast(Always<EmitCropGrad<true>>)
      .Linear();
}

struct PadLike {
  float value;
};

void InferPadLike(const PadLike& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  Require(
      std::ranges::equal(x.shape, y.shape, [](Dim a, Dim b) { return (a - b).MayBeAtLeast(0); }),
      "{} has the shape {}, which does not fit into the shape {} of {}", y, y.shape, x.shape, x);
  ctx.Output("Out", {y.dtype, x.shape, x.lod});
}

void EmitPadLike(const PadLike& attrs, Emitter& emit) {
  const Operand& y = emit.In("Y");
  const Operand filler = emit.Constant(LoDTensor::From<float>({1}, {attrs.value}).Cast(y.dtype));
  EmitPlaced(emit, y, emit.Out("Out"), Shape(y.shape.size(), 0), 1, /*tuned=*/false, filler);
}

void PadLikeGrad(const PadLike& /*attrs*/, Recipe& r) {
  r.Output("Y@GRAD", r.Apply("crop", {{"X", r.In("Out@GRAD")}, {"Y", r.In("Y")}}));
}

}  // namespace

void RegisterCrops(OpRegistry& ops) {
  DefineCrop(ops.Define<Crop>("crop",
                              "The part of X that starts at Offsets or offsets, and has the shape "
                              "of Y or else shape, where -1 reaches to the end.")
                 .In("X")
                 .In("Y", {.types = kAllTypes, .optional = true, .use = Use::kShape})
                 .In("Offsets", kIntsTensor));

  DefineCrop(ops.Define<Crop>("crop_tensor",
                              "As crop. A list of tensors, or else one tensor, replaces each "
                              "attribute.",
                              {.takes_lists = true})
                 .In("X")
                 .In("Shape", kIntsTensor)
                 .In("ShapeTensor", kIntsList)
                 .In("Offsets", kIntsTensor)
                 .In("OffsetsTensor", kIntsList));

  ops.Define<PadLike>("pad_constant_like",
                      "Y, followed along each axis by pad_value up to the shape of X.")
      .In("X", {.types = kAllTypes, .use = Use::kShape})
      .In("Y")
      .Out("Out")
      .Attr("pad_value", &PadLike::value, 0)
      .Infer(InferPadLike)
      .Kernel(EmitPadLike)
      .Grad({.of = {"Y"}, .shapes = {"Y"}})
      .Recipe(PadLikeGrad);
}

}  // namespace skiff::ops
