#include "operators/elementwise/cast.h"

#include "operators/common/axes.h"
#include "operators/elementwise/bodies.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

void InferCast(const Cast& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", {DTypeFrom("out_dtype", attrs.out_dtype), x.shape, x.lod});
}

void EmitCast(Emitter& emit, const Operand& x, const Operand& out) {
  if (x.dtype == out.dtype) {
    emit.View(out, x.address);
  } else {
    EmitConversion(emit, x, out);
  }
}

}  // namespace

void EmitConversion(Emitter& emit, const Operand& x, const Operand& out) {
  const auto convert = [&](auto to_types, auto from_types) {
    Visit(from_types, x.dtype,
          [&]<typename From>() { emit.Map(to_types, out.numel(), CastBody{}, out, x.As<From>()); });
  };
  const DTypeSet short_integers = kShortIntegers;
  if (x.dtype == DType::kBFloat16) return convert(Types<float>{}, Types<BFloat16>{});
  if (out.dtype == DType::kBFloat16) return convert(Types<BFloat16>{}, Types<float>{});
  if (short_integers.contains(x.dtype)) return convert(Types<int32_t>{}, kShortIntegers);
  if (short_integers.contains(out.dtype)) return convert(kShortIntegers, Types<int32_t>{});
  convert(kAllTypes, kAllTypes);
}

Operand Converted(Emitter& emit, const Operand& x, DType dtype) {
  if (!x || x.dtype == dtype) return x;
  Operand converted = emit.Scratch(dtype, x.sizes());
  EmitConversion(emit, x, converted);
  return converted;
}

void RegisterCast(OpRegistry& ops) {
  ops.Define<Cast>("cast",
                   "X in the type that Paddle numbers out_dtype. A float becomes an integer by "
                   "rounding towards zero, and saturates; a narrowed integer wraps around. A float "
                   "becomes an int8 or int16 by way of int32.")
      .In("X")
      .Out("Out", {.types = kAllTypes})
      .Attr("out_dtype", &Cast::out_dtype, kRequired, Between(0, 63))
      .Ignore("in_dtype")
      .Infer(InferCast)
      .Kernel([](const Cast&, Emitter& emit) { EmitCast(emit, emit.In("X"), emit.Out("Out")); })
      .ChannelsLast(AnyLayout)
      .ConstantIf([](const Cast& attrs) { return !IsFloat(static_cast<DType>(attrs.out_dtype)); })
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel([](const Cast&, Emitter& emit) {
        EmitCast(emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"));
      })
      .Linear();
}

}  // namespace skiff::ops
