// unpool and unpool3d, which put maxima back where a pooling found them.

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/image/family.h"
#include "operators/index/blocks.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct Unpool {
  Dims ksize, strides, paddings, output_size;
};

void InferUnpool(const Unpool& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireSameShape(ctx.In("Indices"), x);
  const size_t axes = x.shape.size() - 2;
  Shape shape = {x.dim(0), x.dim(1)};
  if (std::ranges::any_of(attrs.output_size, [](int64_t size) { return size != 0; })) {
    shape.insert(shape.end(), attrs.output_size.begin(), attrs.output_size.end());
    Require(shape.size() == x.shape.size(), "output_size is {}, expected {} values",
            attrs.output_size, axes);
  } else {
    Require(
        attrs.ksize.size() == axes && attrs.strides.size() == axes && attrs.paddings.size() == axes,
        "ksize is {}, strides {} and paddings {}; each needs values for {} axes", attrs.ksize,
        attrs.strides, attrs.paddings, axes);
    for (size_t i = 0; i < axes; ++i) {
      shape.push_back((x.shape[i + 2] - 1) * attrs.strides[i] - Dim(attrs.paddings[i]) * 2 +
                      attrs.ksize[i]);
    }
  }
  Require(std::all_of(shape.begin() + 2, shape.end(), [](Dim n) { return n.MayBeAtLeast(1); }),
          "the result would have the shape {}, with no pixel", shape);
  ctx.Output("Out", {x.dtype, shape});
}

void EmitUnpool(const Unpool& /*attrs*/, Emitter& emit) {
  const auto as_planes = [](Operand operand) {
    operand.shape = {operand.numel(0, 2), operand.numel(2, operand.rank())};
    return operand;
  };
  const Operand& out = emit.Out("Out");
  EmitZeros(emit, out);
  Blocks::AlongAxis(as_planes(out), as_planes(emit.In("Indices")), 1)
      .EmitPut(emit, emit.In("X"), out, Merge::kAssign);
}

// As in Paddle, an element still gets a gradient if a later one overwrites it.
void UnpoolGrad(const Unpool& /*attrs*/, Recipe& r) {
  const std::vector<AttrDesc> pixels = {{"start_axis", 2}, {"stop_axis", -1}};
  const Term taken = r.Apply("take_along_axis",
                             {{"Input", r.In("Out@GRAD").Then("flatten_contiguous_range", pixels)},
                              {"Index", r.In("Indices").Then("flatten_contiguous_range", pixels)}},
                             {{"Axis", 2}});
  r.Output("X@GRAD", ReshapeLike(taken, r.In("X")));
}

void DefineUnpool(OpRegistry& ops, std::string type, int axes, std::string summary) {
  ops.Define<Unpool>(std::move(type), std::move(summary))
      .In("X", {.rank = axes + 2})
      .In("Indices", {.types = kIndices})
      .Out("Out")
      .Attr("ksize", &Unpool::ksize, {})
      .Attr("strides", &Unpool::strides, Dims(axes, 1), AtLeast(1))
      .Attr("paddings", &Unpool::paddings, Dims(axes, 0), AtLeast(0))
      .Attr("output_size", &Unpool::output_size, Dims(axes, 0))
      .OrVariable()
      .Neutral("unpooling_type", "max")
      .Neutral("data_format", axes == 2 ? "NCHW" : "NCDHW")
      .Infer(InferUnpool)
      .Kernel(EmitUnpool)
      .Grad({.of = {"X"}, .reads = {"Indices"}, .shapes = {"X"}})
      .Recipe(UnpoolGrad);
}

}  // namespace

void RegisterUnpooling(OpRegistry& ops) {
  DefineUnpool(ops, "unpool", 2,
               "Zeros, with each element of X at the h × W + w that Indices gives. If output_size "
               "is all 0, the size is the least that pools to that of X.");
  DefineUnpool(ops, "unpool3d", 3, "As unpool, for volumes.");
}

}  // namespace skiff::ops
