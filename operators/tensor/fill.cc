// Operators that read no data: the forms of fill, empty, shape, size and is_empty.

#include <charconv>
#include <memory>
#include <utility>

#include "operators/common/axes.h"
#include "operators/common/bodies.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

struct Fill {
  Dims shape{};
  int64_t dtype = -1;
  double value = 0;
  std::string str_value{};
  int64_t input_axis = 0;
  int64_t output_axis = 0;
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

void InferEmpty(const Fill& attrs, InferContext& ctx) {
  const DType dtype = DTypeFrom("dtype", attrs.dtype);
  std::optional<Shape> shape = IntsFrom(ctx, {"ShapeTensor", "ShapeTensorList"}, attrs.shape);
  if (shape) ctx.Output("Out", {dtype, *std::move(shape)});
}

void InferFill(const Fill& attrs, InferContext& ctx) {
  ValueOf(attrs);
  RequireNumel(ctx.In("ValueTensor"), 1);
  InferEmpty(attrs, ctx);
}

void InferFillForBatch(const Fill& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  ValueOf(attrs);
  Shape shape(attrs.shape.begin(), attrs.shape.end());
  const int from = NormalizeAxis("input_dim_idx", attrs.input_axis, x.rank());
  const int to = NormalizeAxis("output_dim_idx", attrs.output_axis, static_cast<int>(shape.size()));
  Dim batch = x.dim(from);
  if (from == 0 && !x.lod.empty())
    batch = x.lod.known() ? std::ssize(x.lod.offsets().back()) - 1 : Dim();
  shape[static_cast<size_t>(to)] = batch;
  ctx.Output("Out", {DTypeFrom("dtype", attrs.dtype), shape});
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

void EmitValue(const Fill& attrs, Emitter& emit) {
  emit.Map(kAllTypes, emit.Out("Out").numel(), ValueOf(attrs), emit.Out("Out"));
}

void InferShape(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kInt32, {ctx.In("Input").rank()}});
}

void EmitShape(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("Input");
  std::vector<int32_t> extents;
  for (const int64_t extent : x.sizes()) {
    Require(std::in_range<int32_t>(extent), "{} has the shape {}, whose extents do not fit int32",
            x, x.shape);
    extents.push_back(static_cast<int32_t>(extent));
  }
  emit.View(emit.Out("Out"), emit.Table(extents).address);
}

void InferSize(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kInt64, ctx.ScalarShape()});
}

void EmitSize(const NoAttrs& /*attrs*/, Emitter& emit) {
  emit.View(emit.Out("Out"), emit.Table(Dims{emit.In("Input").numel()}).address);
}

void InferIsEmpty(const NoAttrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kBool, ctx.ScalarShape()});
}

void EmitIsEmpty(const NoAttrs& /*attrs*/, Emitter& emit) {
  emit.View(emit.Out("Out"), emit.Table(std::vector{emit.In("X").numel() == 0}).address);
}

constexpr SlotOptions kShapeOnly{.use = Use::kShape};
constexpr auto kDefaultType = static_cast<int64_t>(DType::kFloat32);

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
      .Attr("dtype", &Fill::dtype, kDefaultType, Between(0, 63))
      .Attr("value", &Fill::value, 0)
      .Attr("str_value", &Fill::str_value, "")
      .Infer(InferFill)
      .Kernel(EmitFill);

  ops.Define<Fill>("fill_any_like", "A tensor like X, full of value. A dtype of -1 is X's.")
      .In("X", kShapeOnly)
      .Out("Out")
      .Attr("value", &Fill::value, 0)
      .OrVariable()
      .Attr("dtype", &Fill::dtype, -1, Between(-1, 63))
      .Infer(InferFillLike)
      .Kernel(EmitValue);
  ops.Define<Fill>("fill_zeros_like", "A tensor like X, full of zeros.")
      .In("X", kShapeOnly)
      .Out("Out")
      .Infer(InferFillLike)
      .Kernel(EmitValue);
  ops.Define<Fill>("fill_constant_batch_size_like",
                   "fill_constant, with extent output_dim_idx of shape taken from extent "
                   "input_dim_idx of Input. For rows with a LoD, that is the number of sequences.")
      .In("Input", kShapeOnly)
      .Out("Out")
      .Attr("shape", &Fill::shape, kRequired)
      .Attr("input_dim_idx", &Fill::input_axis, 0)
      .Attr("output_dim_idx", &Fill::output_axis, 0)
      .Attr("dtype", &Fill::dtype, kDefaultType, Between(0, 63))
      .Attr("value", &Fill::value, 0)
      .Attr("str_value", &Fill::str_value, "")
      .Infer(InferFillForBatch)
      .Kernel(EmitValue);
  ops.Define<Fill>("empty", "A tensor whose elements do not matter. They are zeros.")
      .In("ShapeTensor", kIntsTensor)
      .In("ShapeTensorList", kIntsList)
      .Out("Out")
      .Attr("shape", &Fill::shape, {})
      .Attr("dtype", &Fill::dtype, kDefaultType, Between(0, 63))
      .Infer(InferEmpty)
      .Kernel(EmitValue);

  ops.Define("shape", "The extents of Input, as int32.")
      .In("Input", kShapeOnly)
      .Out("Out", {.types = Types<int32_t>{}})
      .Infer(InferShape)
      .Kernel(EmitShape);
  ops.Define("size", "The number of elements of Input.")
      .In("Input", kShapeOnly)
      .Out("Out", {.types = Types<int64_t>{}})
      .Infer(InferSize)
      .Kernel(EmitSize);
  ops.Define("is_empty", "Whether X has no elements.")
      .In("X", kShapeOnly)
      .Out("Out", {.types = Types<bool>{}})
      .Infer(InferIsEmpty)
      .Kernel(EmitIsEmpty);
}

}  // namespace skiff::ops
