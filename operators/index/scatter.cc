// scatter, scatter_nd_add, index_add and put_along_axis.

#include "operators/common/strided_copy.h"
#include "operators/common/terms.h"
#include "operators/index/blocks.h"
#include "operators/index/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

constexpr SlotOptions kIndexTensor{.types = kIndices};

struct Scatter {
  bool overwrite;
};

void InferScatter(const Scatter& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& ids = ctx.In("Ids");
  Require(x.rank() > 0, "{} is a scalar, expected rank 1 or more", x);
  Require(ids.rank() < 2 || (ids.rank() == 2 && ids.dim(1).MayBe(1)),
          "{} has the shape {}, expected a vector or one column", ids, ids.shape);
  Shape rows(x.shape.begin() + 1, x.shape.end());
  if (ids.rank() > 0) rows.insert(rows.begin(), ids.dim(0));
  RequireShape(ctx.In("Updates"), rows);
  ctx.Output("Out", x);
}

void EmitScatter(const Scatter& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  EmitCopyToUpdate(emit, emit.In("X"), out, {emit.In("Ids").address, emit.In("Updates").address});
  Blocks::Slices(out, emit.In("Ids"), 0)
      .EmitPut(emit, emit.In("Updates"), out, attrs.overwrite ? Merge::kAssign : Merge::kAdd,
               /*include_self=*/false);
}

// As in Paddle, an update still gets a gradient if a later update overwrites it.
void ScatterGrad(const Scatter& /*attrs*/, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", r.Reapply("scatter", {{"X", d}, {"Updates", FullLike(r.In("Updates"), 0)}}));
  r.Output("Updates@GRAD", r.Apply("gather", {{"X", d}, {"Index", r.In("Ids")}}));
}

void InferScatterNd(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& updates = ctx.In("Updates");
  if (const std::optional<Shape> shape = ShapeAtCoordinates(ctx.In("X"), ctx.In("Index"))) {
    shape->empty() ? RequireNumel(updates, 1) : RequireShape(updates, *shape);
  }
  ctx.Output("Out", ctx.In("X"));
}

void EmitScatterNd(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  EmitCopyToUpdate(emit, emit.In("X"), out, {emit.In("Index").address, emit.In("Updates").address});
  Blocks::AtCoordinates(out, emit.In("Index")).EmitPut(emit, emit.In("Updates"), out, Merge::kAdd);
}

void ScatterNdGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", d);
  r.Output("Updates@GRAD", ReshapeLike(r.Reapply("gather_nd", {{"X", d}}), r.In("Updates")));
}

struct IndexAdd {
  int64_t axis;

  int Axis(const Operand& x) const { return NormalizeAxis("axis", axis, x.rank()); }
};

void InferIndexAdd(const IndexAdd& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape slices = x.shape;
  slices[static_cast<size_t>(attrs.Axis(x))] = ctx.In("Index").dim(0);
  RequireShape(ctx.In("AddValue"), slices);
  ctx.Output("Out", x);
}

void EmitIndexAdd(const IndexAdd& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand& values = emit.In("AddValue");
  EmitCopyToUpdate(emit, emit.In("X"), out, {emit.In("Index").address, values.address});
  Blocks::Slices(out, emit.In("Index"), attrs.Axis(out)).EmitPut(emit, values, out, Merge::kAdd);
}

void IndexAddGrad(const IndexAdd& attrs, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", d);
  r.Output("AddValue@GRAD",
           r.Apply("index_select", {{"X", d}, {"Index", r.In("Index")}}, {{"dim", attrs.axis}}));
}

struct Put {
  int64_t axis;
  Merge merge;
  bool include_self;
};

void InferPut(const Put& attrs, InferContext& ctx) {
  const Operand& index = ctx.In("Index");
  const Operand& value = ctx.In("Value");
  CheckAlongAxis(ctx.In("Input"), index, attrs.axis);
  Require(std::ranges::equal(value.shape, index.shape,
                             [](Dim a, Dim b) { return (a - b).MayBeAtLeast(0); }),
          "{} has the shape {}, which does not cover the {} of {}", value, value.shape, index.shape,
          index);
  ctx.Output("Result", ctx.In("Input"));
}

void EmitPut(const Put& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Result");
  const Operand& index = emit.In("Index");
  Operand values = emit.In("Value");
  EmitCopyToUpdate(emit, emit.In("Input"), out, {index.address, values.address});
  if (values.shape != index.shape) {
    const StridedCopy corner =
        Gather(values.address, index.sizes(), RowMajorStrides(values.sizes()));
    values = emit.Scratch(values.dtype, index.sizes());
    EmitCopy(emit, corner, values);
  }
  Blocks::AlongAxis(out, index, CheckAlongAxis(out, index, attrs.axis))
      .EmitPut(emit, values, out, attrs.merge, attrs.include_self);
}

// Whether each value is the last one assigned to its position. To find out, it scatters the values'
// serial numbers in the same way, and checks which ones survive.
Term IsLastAssigned(const Put& attrs, Recipe& r) {
  const auto fill = [](const Term& like, float value) {
    return like.Then("fill_any_like",
                     {{"value", value}, {"dtype", static_cast<int32_t>(DType::kInt64)}});
  };
  const Term numbers = fill(r.In("Index"), 1).Then("cumsum", {{"axis", attrs.axis}});
  const Term kept =
      r.Reapply("put_along_axis", {{"Input", fill(r.In("Input"), 0)}, {"Value", numbers}});
  const Term found = r.Apply("take_along_axis", {{"Input", kept}, {"Index", r.In("Index")}},
                             {{"Axis", attrs.axis}});
  return Combine("equal", found, numbers);
}

// Each of Input and Value gets the cotangent at its place, times its slope there. As in Paddle,
// equal extremes share the gradient, and that of a value which multiplies by zero is NaN.
void PutGrad(const Put& attrs, Recipe& r) {
  const Term input = r.In("Input");
  const Term value = r.In("Value");
  const auto merged = [&](const Term& array, const Term& values) {
    return r.Reapply("put_along_axis", {{"Input", array}, {"Value", values}});
  };
  const auto summed = [&](const Term& array, const Term& values) {
    return r.Apply("put_along_axis",
                   {{"Input", array}, {"Index", r.In("Index")}, {"Value", values}},
                   {{"Axis", attrs.axis}, {"Reduce", "add"}, {"Include_self", attrs.include_self}});
  };
  const auto taken = [&](const Term& array) {
    return r.Apply("take_along_axis", {{"Input", array}, {"Index", r.In("Index")}},
                   {{"Axis", attrs.axis}});
  };
  const Term d = r.In("Result@GRAD");
  const Term zeros = FullLike(value, 0);
  Term d_input;
  Term d_value;
  if (attrs.merge == Merge::kAssign) {
    d_input = merged(d, zeros);
    d_value = Select(IsLastAssigned(attrs, r), taken(d), zeros);
  } else if (attrs.merge == Merge::kAdd) {
    d_input = merged(d, zeros);
    d_value = taken(d);
  } else if (attrs.merge == Merge::kMultiply) {
    d_input = merged(d, attrs.include_self ? value : zeros);
    d_value = taken(d * merged(input, value)) / value;
  } else {
    // These are 1 for the elements that have a share in the result, and 0 for the others.
    Term input_counts = FullLike(input, 1);
    Term value_counts = FullLike(value, 1);
    if (attrs.merge != Merge::kMean) {
      const char* reaches = attrs.merge == Merge::kMaximum ? "greater_equal" : "less_equal";
      const Term result = merged(input, value);
      input_counts = Select(Combine(reaches, input, result), input_counts, FullLike(input, 0));
      value_counts = Select(Combine(reaches, value, taken(result)), value_counts, zeros);
    }
    const Term share = d / summed(input_counts, value_counts);
    d_input = summed(share * input_counts, zeros);
    d_value = taken(share) * value_counts;
  }
  r.Output("Input@GRAD", d_input);
  r.Output("Value@GRAD", RequireLike(d_value, value));
}

}  // namespace

void RegisterScatters(OpRegistry& ops) {
  ops.Define<Scatter>("scatter",
                      "X, with the rows that Ids names replaced by those of Updates: by the last "
                      "for each with overwrite, and otherwise by their sum.")
      .In("X")
      .In("Ids", kIndexTensor)
      .In("Updates")
      .Out("Out")
      .Attr("overwrite", &Scatter::overwrite, true)
      .Infer(InferScatter)
      .Kernel(EmitScatter)
      .Grad({.of = {"X", "Updates"}, .reads = {"Ids"}, .shapes = {"Updates"}})
      .Recipe(ScatterGrad);

  ops.Define("scatter_nd_add", "X, with Updates added to the parts that gather_nd would take.")
      .Types(kNumbers)
      .In("X")
      .In("Index", kIndexTensor)
      .In("Updates")
      .Out("Out")
      .Infer(InferScatterNd)
      .Kernel(EmitScatterNd)
      .Grad({.of = {"X", "Updates"}, .reads = {"Index"}, .shapes = {"Updates"}})
      .Recipe(ScatterNdGrad);

  ops.Define<IndexAdd>("index_add",
                       "X, with AddValue added to the slices that Index names along axis.")
      .Types(kNumbers)
      .In("X")
      .In("Index", {.rank = 1, .types = kIndices})
      .In("AddValue")
      .Out("Out")
      .Attr("axis", &IndexAdd::axis, 0)
      .Infer(InferIndexAdd)
      .Kernel(EmitIndexAdd)
      .Grad({.of = {"X", "AddValue"}, .reads = {"Index"}, .shapes = {"X", "AddValue"}})
      .Recipe(IndexAddGrad);

  ops.Define<Put>("put_along_axis",
                  "Input, with Value merged into the elements that take_along_axis would take. "
                  "Without Include_self, what those held before plays no part.")
      .In("Input")
      .In("Index", kIndexTensor)
      .In("Value")
      .Out("Result")
      .Attr("Axis", &Put::axis, kRequired)
      .Choice("Reduce", &Put::merge,
              {{"assign", Merge::kAssign},
               {"add", Merge::kAdd},
               {"mul", Merge::kMultiply},
               {"multiply", Merge::kMultiply},
               {"amax", Merge::kMaximum},
               {"amin", Merge::kMinimum},
               {"mean", Merge::kMean}})
      .Attr("Include_self", &Put::include_self, true)
      .Infer(InferPut)
      .Kernel(EmitPut)
      .Grad({.of = {"Input", "Value"}, .reads = {"Input", "Index", "Value"}})
      .Recipe(PutGrad);
}

}  // namespace skiff::ops
