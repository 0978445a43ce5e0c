// Operators that read no data: fill_constant, fill_any_like and shape.

#include <charconv>
#include <memory>
#include <utility>

#include "operators/common/axes.h"
#include "operators/common/bodies.h"
#include "operators/families.h"

namespace skiff::ops {
namespace {

struct Fill {
  Dims shape;
  int64_t dtype;
  double value;
  std::string str_value;
};

template <typename T>
bool Parse(std::string_view text, T& number) {
  if (text == "True" || text == "true") text = "1";
  if (text == "False" || text == "false") text = "0";
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] =
      std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return error == std::errc() && end == std::to_address(text.end());
}

FillBody ValueOf(const Fill& attrs) {
  double real = attrs.value;
  Require(attrs.str_value.empty() || Parse(attrs.str_value, real),
          "str_value is \"{}\", expected a number", attrs.str_value);
  int64_t integer = 0;
  return {real, Parse(attrs.str_value, integer) ? integer : Saturate<int64_t>(real)};
}

void InferFill(const Fill& attrs, InferContext& ctx) {
  const DType dtype = DTypeFrom("dtype", attrs.dtype);
  ValueOf(attrs);
  RequireNumel(ctx.In("ValueTensor"), 1);
  std::optional<Shape> shape = IntsFrom(ctx, {"ShapeTensor", "ShapeTensorList"}, attrs.shape);
  if (shape) ctx.Output("Out", {dtype, *std::move(shape)});
}

void EmitFill(const Fill& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand& value = emit.In("ValueTensor");
  if (!value) {
    emit.Map(kAllTypes, out.numel(), ValueOf(attrs), out);
    return;
  }
  Visit(kAllTypes, value.dtype, [&]<typename Value>() {
    emit.Map(kAllTypes, out.numel(), FillFromBody{}, out, value.As<Value>());
  });
}

void InferFillLike(const Fill& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", {attrs.dtype < 0 ? x.dtype : DTypeFrom("dtype", attrs.dtype), x.shape, x.lod});
}

void EmitFillLike(const Fill& attrs, Emitter& emit) {
  emit.Map(kAllTypes, emit.Out("Out").numel(), ValueOf(attrs), emit.Out("Out"));
}

void InferShape(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kInt32, {ctx.In("Input").rank()}});
}

void EmitShape(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("Input");
  std::vector<int32_t> extents;
  for (const int64_t extent : x.sizes()) {
    Require(std::in_range<int32_t>(extent), "{} has the shape {}, beyond int32", x, x.shape);
    extents.push_back(static_cast<int32_t>(extent));
  }
  emit.View(emit.Out("Out"), emit.Table(extents).address);
}

}  // namespace

void RegisterFills(OpRegistry& ops) {
  ops.Define<Fill>("fill_constant",
                   "A tensor full of ValueTensor, else str_value, else value. Tensors replace the "
                   "shape. dtype is Paddle's number for the type.")
      .In("ValueTensor", kOptional)
      .In("ShapeTensor", kIntsTensor)
      .In("ShapeTensorList", kIntsList)
      .Out("Out")
      .Attr("shape", &Fill::shape, {})
      .Attr("dtype", &Fill::dtype, static_cast<int64_t>(DType::kFloat32), Between(0, 63))
      .Attr("value", &Fill::value, 0)
      .Attr("str_value", &Fill::str_value, "")
      .Infer(InferFill)
      .Kernel(EmitFill);

  ops.Define<Fill>("fill_any_like", "A tensor like X, full of value. A dtype of -1 is X's.")
      .In("X", {.use = Use::kShape})
      .Out("Out")
      .Attr("value", &Fill::value, 0)
      .Attr("dtype", &Fill::dtype, -1, Between(-1, 63))
      .Infer(InferFillLike)
      .Kernel(EmitFillLike);
  ops.Define("shape", "The extents of Input, as int32.")
      .In("Input", {.use = Use::kShape})
      .Out("Out", {.types = Types<int32_t>{}})
      .Infer(InferShape)
      .Kernel(EmitShape);
}

}  // namespace skiff::ops
