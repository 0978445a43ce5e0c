// set_value and assign_value, which both hold elements in their attributes.

#include <algorithm>
#include <utility>

#include "operators/common/reduce.h"
#include "operators/tensor/box.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

// Paddle has a separate list attribute for each element type, and since 2.5 one list for all types.
struct Literal {
  Dims shape;
  int64_t dtype;
  Dims bools, ints, longs;
  std::vector<double> halves, floats, doubles;
  std::vector<Scalar> scalars;

  LoDTensor Elements(DType type) const {
    std::vector<int64_t> integers;
    std::vector<double> reals;
    for (const Dims* list : {&bools, &ints, &longs}) {
      if (!list->empty()) integers = *list;
    }
    for (const std::vector<double>* list : {&halves, &floats, &doubles}) {
      if (!list->empty()) reals = *list;
    }
    // Integers stay integers, because a double might not represent them exactly.
    const bool has_real = std::ranges::any_of(
        scalars, [](const Scalar& item) { return std::holds_alternative<double>(item.value); });
    for (const Scalar& item : scalars) {
      has_real ? reals.push_back(AttributeAs<double>(item))
               : integers.push_back(AttributeAs<int64_t>(item));
    }
    const size_t count = reals.empty() ? integers.size() : reals.size();
    Require(std::ranges::all_of(shape, [](int64_t n) { return n >= 0; }) &&
                std::cmp_equal(Numel(shape), count),
            "shape is {}, but there are {} values", shape, count);
    return (reals.empty() ? LoDTensor::From(shape, integers) : LoDTensor::From(shape, reals))
        .Cast(type);
  }
};

template <typename Attrs>
OpDefiner<Attrs> WithLiteral(OpDefiner<Attrs> op) {
  using Reals = std::vector<double>;
  return op.template Attr<Dims>("shape", &Literal::shape, {})
      .template Attr<int64_t>("dtype", &Literal::dtype, static_cast<int64_t>(DType::kFloat32),
                              Between(0, 63))
      .template Attr<Dims>("bool_values", &Literal::bools, {})
      .template Attr<Dims>("int32_values", &Literal::ints, {})
      .template Attr<Dims>("int64_values", &Literal::longs, {})
      .template Attr<Reals>("fp16_values", &Literal::halves, {})
      .template Attr<Reals>("fp32_values", &Literal::floats, {})
      .template Attr<Reals>("fp64_values", &Literal::doubles, {})
      .template Attr<std::vector<Scalar>>("values", &Literal::scalars, {});
}

void InferAssignValue(const Literal& attrs, InferContext& ctx) {
  ctx.Output("Out", attrs.Elements(DTypeFrom("dtype", attrs.dtype)).meta());
}

void EmitAssignValue(const Literal& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.View(out, emit.Constant(attrs.Elements(out.dtype)).address);
}

struct SetValue : Literal {
  Dims axes, starts, ends, steps, decrease_axes, none_axes;
};

Box BoxOf(const SetValue& attrs, const OpContext& ctx, const Operand& x) {
  const Dims steps = attrs.steps.empty() ? Dims(attrs.axes.size(), 1) : attrs.steps;
  return {ctx,
          x,
          {attrs.axes, IntsFrom(ctx, {"StartsTensorList"}, attrs.starts),
           IntsFrom(ctx, {"EndsTensorList"}, attrs.ends), IntsFrom(ctx, {"StepsTensorList"}, steps),
           attrs.decrease_axes}};
}

// Returns the value's extents along the axes of the box. The value is broadcast to the shape that
// Python sees, which lacks the decrease_axes and has the none_axes. The positions in none_axes
// count both kinds.
Shape AlignValue(const SetValue& attrs, const Box& box, const Shape& value) {
  const auto rank = std::ssize(box.sizes());
  std::vector<int64_t> seen;  // for each axis that Python sees, the box's axis or -1
  for (int64_t axis = 0, nones = 0; axis <= rank; ++axis) {
    for (;
         nones < std::ssize(attrs.none_axes) && attrs.none_axes[static_cast<size_t>(nones)] <= axis;
         ++nones) {
      seen.push_back(-1);
    }
    const auto is_axis = [&](int64_t given) { return given == axis || given == axis - rank; };
    if (axis < rank && std::ranges::none_of(attrs.decrease_axes, is_axis)) seen.push_back(axis);
  }
  Shape aligned(box.sizes().size(), 1);
  for (size_t back = 1; back <= value.size(); ++back) {
    const Dim extent = value[value.size() - back];
    const int64_t axis = back <= seen.size() ? seen[seen.size() - back] : -1;
    Require(extent.MayBe(1) || (axis >= 0 && extent.MayBe(box.sizes()[static_cast<size_t>(axis)])),
            "the value has the shape {}, which does not broadcast to {}", value, box.KeptSizes());
    if (axis >= 0) aligned[static_cast<size_t>(axis)] = extent;
  }
  return aligned;
}

void InferSetValue(const SetValue& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Operand& value = ctx.In("ValueTensor");
  AlignValue(attrs, BoxOf(attrs, ctx, x),
             value ? value.shape : attrs.Elements(x.dtype).meta().shape);
  ctx.Output("Out", x);
}

// Makes `out` a copy of `x`, whose box is then filled from `value`.
template <auto kEmitCopy>
void EmitReplacement(Emitter& emit, const SetValue& attrs, const Operand& x, const Operand& value,
                     const Operand& out) {
  const Box box = BoxOf(attrs, emit, x);
  EmitCopyToUpdate(emit, x, out, {value.address});
  if (Numel(box.sizes()).Is(0)) return;
  const Dims extents = ToDims(AlignValue(attrs, box, value.shape));
  Dims strides = RowMajorStrides(extents);
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] == 1) strides[i] = 0;
  }
  const auto [copy, target] = box.Into(out, value.address, strides);
  kEmitCopy(emit, copy, target);
}

template <auto kEmitCopy>
void EmitSetValue(const SetValue& attrs, Emitter& emit) {
  const Operand& x = emit.In("Input");
  const Operand& given = emit.In("ValueTensor");
  // Paddle ends each x[indices] = value by assigning the result of index_put to all of x.
  if (given && attrs.axes.empty() && given.shape == x.shape) {
    emit.View(emit.Out("Out"), given.address);
    return;
  }
  EmitReplacement<kEmitCopy>(emit, attrs, x, given ? given : emit.Constant(attrs.Elements(x.dtype)),
                             emit.Out("Out"));
}

void InferSetValueGrad(const SetValue& attrs, InferContext& ctx) {
  const Operand& value = ctx.In("ValueTensor");
  AlignValue(attrs, BoxOf(attrs, ctx, ctx.In("Out@GRAD")), value.shape);
  ctx.Output("Input@GRAD", ctx.In("Out@GRAD"));
  if (value) ctx.Output("ValueTensor@GRAD", value);
}

void EmitSetValueGrad(const SetValue& attrs, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  if (const Operand& d_value = emit.Out("ValueTensor@GRAD")) {
    const Box box = BoxOf(attrs, emit, cotangent);
    const Operand part = emit.Scratch(cotangent.dtype, ToDims(box.sizes()));
    if (part.numel() > 0) EmitCopy(emit, box.From(cotangent), part);
    EmitSum(emit, {part.sizes(), ToDims(AlignValue(attrs, box, d_value.shape))}, part, d_value);
  }
  // This comes last, since it may overwrite the cotangent.
  if (const Operand& d_input = emit.Out("Input@GRAD")) {
    const Operand zero = emit.Constant(LoDTensor::From<double>({}, {0}).Cast(cotangent.dtype));
    EmitReplacement<EmitCopy>(emit, attrs, cotangent, zero, d_input);
  }
}

void SetValueGradBackward(const SetValue& /*attrs*/, Recipe& r) {
  const Term zeros = FullLike(r.In("Out@GRAD"), 0);
  const Term input = r.In("Input@GRAD@GRAD");
  const Term value = r.In("ValueTensor@GRAD@GRAD");
  r.Output("Out@GRAD@GRAD",
           r.Reapply("set_value", {{"Input", input ? input : zeros},
                                   {"ValueTensor",
                                    value ? value : zeros.Then("reduce_sum", {{"dim", Dims{}}})}}));
}

}  // namespace

void RegisterSetValue(OpRegistry& ops) {
  WithLiteral(ops.Define<Literal>("assign_value",
                                  "A tensor of shape and dtype, with the elements in whichever "
                                  "list of values is not empty."))
      .Out("Out")
      .Infer(InferAssignValue)
      .Kernel(EmitAssignValue);

  WithLiteral(ops.Define<SetValue>("set_value",
                                   "Input, with the part that strided_slice would take replaced by "
                                   "ValueTensor, or else by the values that assign_value would "
                                   "give. They are broadcast."))
      .In("Input")
      .In("ValueTensor", kOptional)
      .In("StartsTensorList", kIntsList)
      .In("EndsTensorList", kIntsList)
      .In("StepsTensorList", kIntsList)
      .Out("Out")
      .Attr("axes", &SetValue::axes, {})
      .Attr("starts", &SetValue::starts, {})
      .Attr("ends", &SetValue::ends, {})
      .Attr("steps", &SetValue::steps, {})
      .Attr("decrease_axes", &SetValue::decrease_axes, {})
      .Attr("none_axes", &SetValue::none_axes, {})
      .Infer(InferSetValue)
      .Kernel(EmitSetValue<EmitCopy>)
      .Fast(Always<EmitSetValue<EmitFastCopy>>)
      .Gpu(Always<EmitSetValue<EmitFastCopy>>)
      .Grad({.of = {"Input", "ValueTensor"}, .shapes = {"ValueTensor"}})
      .Types(kFloatsAndHalf)
      .Infer(InferSetValueGrad)
      .Kernel(EmitSetValueGrad)
      .Backward(SetValueGradBackward);
}

}  // namespace skiff::ops
