// gather, gather_nd, index_select, index_sample, take_along_axis and multiplex.

#include "operators/common/strided_copy.h"
#include "operators/common/terms.h"
#include "operators/index/blocks.h"
#include "operators/index/family.h"
#include "operators/tensor/arguments.h"

namespace skiff::ops {
namespace {

struct Take {
  Blocks (*describe)(const Take&, const OpContext&);
  int64_t axis = 0;
  std::string input = "X";
  std::string output = "Out";
};

// Index is a scalar, which drops the axis, a vector, or a column.
void OutputSlices(InferContext& ctx, int axis) {
  const Operand& x = ctx.In("X");
  const Operand& index = ctx.In("Index");
  Require(index.rank() < 2 || (index.rank() == 2 && index.dim(1).MayBe(1)),
          "{} has the shape {}, expected a vector or one column", index, index.shape);
  Shape shape = x.shape;
  if (index.rank() == 0) {
    shape.erase(shape.begin() + axis);
  } else {
    shape[static_cast<size_t>(axis)] = index.dim(0);
  }
  ctx.Output("Out", {x.dtype, shape, x.lod});
}

std::optional<int> GatherAxis(const Take& attrs, const OpContext& ctx) {
  return AxisFrom(ctx, "Axis", attrs.axis, ctx.In("X").rank());
}

void InferGather(const Take& attrs, InferContext& ctx) {
  if (const std::optional<int> axis = GatherAxis(attrs, ctx)) OutputSlices(ctx, *axis);
}

Blocks DescribeGather(const Take& attrs, const OpContext& ctx) {
  return Blocks::Slices(ctx.In("X"), ctx.In("Index"), GatherAxis(attrs, ctx).value_or(0));
}

void InferSelect(const Take& attrs, InferContext& ctx) {
  OutputSlices(ctx, NormalizeAxis("dim", attrs.axis, ctx.In("X").rank()));
}

Blocks DescribeSelect(const Take& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  return Blocks::Slices(x, ctx.In("Index"), NormalizeAxis("dim", attrs.axis, x.rank()));
}

void InferGatherNd(const Take& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::optional<Shape> shape = ShapeAtCoordinates(x, ctx.In("Index"));
  if (shape) ctx.Output("Out", {x.dtype, shape->empty() ? ctx.ScalarShape() : *shape, x.lod});
}

Blocks DescribeGatherNd(const Take& /*attrs*/, const OpContext& ctx) {
  return Blocks::AtCoordinates(ctx.In("X"), ctx.In("Index"));
}

void InferAlongAxis(const Take& attrs, InferContext& ctx) {
  const Operand& x = ctx.In(attrs.input);
  const Operand& index = ctx.In("Index");
  CheckAlongAxis(x, index, attrs.axis);
  ctx.Output(attrs.output, {x.dtype, index.shape, index.lod});
}

Blocks DescribeAlongAxis(const Take& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In(attrs.input);
  return Blocks::AlongAxis(x, ctx.In("Index"), CheckAlongAxis(x, ctx.In("Index"), attrs.axis));
}

template <bool kTuned>
void EmitTake(const Take& attrs, Emitter& emit) {
  attrs.describe(attrs, emit).EmitTake(emit, emit.In(attrs.input), emit.Out(attrs.output), kTuned);
}

void EmitTakeGrad(const Take& attrs, Emitter& emit) {
  const Operand& gradient = emit.Out(GradName(attrs.input));
  EmitZeros(emit, gradient);
  attrs.describe(attrs, emit).EmitPut(emit, emit.In(GradName(attrs.output)), gradient, Merge::kAdd);
}

OpDefiner<Take> DefineTake(OpRegistry& ops, const char* type, const char* summary,
                           const Take& fixed, int rank = kAnyRank) {
  return ops.Define<Take>(type, summary, fixed)
      .In(fixed.input, {.rank = rank})
      .In("Index", {.types = kIndices})
      .Out(fixed.output)
      .Kernel(EmitTake<false>)
      .Fast(Always<EmitTake<true>>);
}

void DefineGrad(OpDefiner<Take> op, const std::string& input = "X") {
  op.Grad({.of = {input}, .reads = {"Index"}, .shapes = {input}}).Kernel(EmitTakeGrad).Linear();
}

void InferMultiplex(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() > 0, "{} is a scalar, expected rank 1 or more", x);
  RequireShape(ctx.In("Ids"), {Dim(), 1});
  Shape shape = x.shape;
  shape[0] = ctx.In("Ids").dim(0);
  ctx.Output("Out", {x.dtype, shape});
}

void MultiplexRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term column = WithoutWrapping(r.In("Ids"));
  const Term ids = RequireLike(column, SumAlong(column, 1));
  const Term rows = Filled(ids, 1).Then("cumsum", {{"axis", 0}, {"exclusive", true}});
  const Term coordinates = r.Apply("concat", {{"X", ids}, {"X", rows}}, {{"axis", 1}});
  r.Output("Out", r.Apply("gather_nd", {{"X", r.Reapply("stack", {})}, {"Index", coordinates}}));
}

}  // namespace

void RegisterGathers(OpRegistry& ops) {
  DefineGrad(DefineTake(ops, "gather",
                        "The slices of X along axis that Index names; a negative index counts from "
                        "the end. A scalar Index drops the axis. Axis replaces axis.",
                        {DescribeGather})
                 .In("Axis", kIntsTensor)
                 .Attr("axis", &Take::axis, 0)
                 .Ignore("overwrite")
                 .Infer(InferGather));
  DefineGrad(DefineTake(ops, "index_select", "gather along dim.", {DescribeSelect})
                 .Attr("dim", &Take::axis, 0)
                 .Infer(InferSelect));
  DefineGrad(DefineTake(ops, "gather_nd",
                        "The parts of X whose leading coordinates the last axis of Index holds.",
                        {DescribeGatherNd})
                 .Infer(InferGatherNd));
  DefineGrad(DefineTake(ops, "index_sample", "Out[i, j] is X[i, Index[i, j]].",
                        {DescribeAlongAxis, 1}, /*rank=*/2)
                 .Infer(InferAlongAxis));
  DefineGrad(DefineTake(ops, "take_along_axis",
                        "For each element of Index, that of Input in the same place, except that "
                        "the index gives its place along Axis.",
                        {DescribeAlongAxis, 0, "Input", "Result"})
                 .Attr("Axis", &Take::axis, kRequired)
                 .Infer(InferAlongAxis),
             "Input");

  ops.Define("multiplex", "Row i is row i of the tensor in X that Ids[i] names.")
      .In("X", {.list = true})
      .In("Ids", {.rank = 2, .types = kIndices})
      .Out("Out")
      .Infer(InferMultiplex)
      .Recipe(MultiplexRecipe);
}

}  // namespace skiff::ops
