// Operators whose elements depend on their positions: range, linspace, eye and tril_triu.

#include <cmath>

#include "operators/tensor/arguments.h"
#include "operators/tensor/bodies.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

// The one element of a `Use::kValues` input that is known, after a conversion to `dtype`.
template <typename T>
T ValueIn(const Operand& input, DType dtype) {
  const LoDTensor value = input.value->Cast(dtype).Cast(DTypeOf<T>());
  return value.data<T>().front();
}

// Checks that each input has one element, and returns whether they are all known.
bool AreKnownScalars(const OpContext& ctx, std::initializer_list<const char*> slots) {
  bool known = true;
  for (const char* slot : slots) {
    RequireNumel(ctx.In(slot), 1);
    known &= ctx.In(slot).value != nullptr;
  }
  return known;
}

// The steps are counted in the inputs' own type, as its rounding decides whether the last one fits.
template <typename T>
Dim CountSteps(const OpContext& ctx) {
  const DType dtype = ctx.In("Start").dtype;
  const T start = ValueIn<T>(ctx.In("Start"), dtype);
  const T end = ValueIn<T>(ctx.In("End"), dtype);
  const T step = ValueIn<T>(ctx.In("Step"), dtype);
  if (AllowsBackwardRanges(ctx) && (step > 0 ? start > end : step < 0 && start < end)) return 0;
  Require(step > 0 ? start <= end : step < 0 && start >= end,
          "steps of {} do not lead from {} to {}", step, start, end);
  if constexpr (std::is_integral_v<T>) {
    const Dim size = step > 0 ? Dim(step) : 0 - Dim(step);
    return DivideUp((step > 0 ? Dim(end) - start : Dim(start) - end).value(), size.value());
  } else {
    return Saturate<int64_t>(std::ceil((end - start) / step));
  }
}

void InferRange(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const DType dtype = ctx.In("Start").dtype;
  Dim count;
  if (AreKnownScalars(ctx, {"Start", "End", "Step"})) {
    count = !IsFloat(dtype)            ? CountSteps<int64_t>(ctx)
            : dtype == DType::kFloat64 ? CountSteps<double>(ctx)
                                       : CountSteps<float>(ctx);
  }
  ctx.Output("Out", {dtype, {count}});
}

void EmitRange(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand& start = emit.In("Start");
  const Operand& step = emit.In("Step");
  const RangeBody body{ValueIn<double>(start, out.dtype), ValueIn<double>(step, out.dtype),
                       ValueIn<int64_t>(start, out.dtype), ValueIn<int64_t>(step, out.dtype)};
  emit.Map(kNumbers, out.numel(), body, out);
}

struct Linspace {
  int64_t dtype;
};

void InferLinspace(const Linspace& attrs, InferContext& ctx) {
  AreKnownScalars(ctx, {"Start", "Stop"});
  const Dim count = IntFrom(ctx, "Num", 0);
  Require(count.MayBeAtLeast(1), "Num is {}, expected at least 1", count);
  ctx.Output("Out",
             {attrs.dtype < 0 ? ctx.In("Start").dtype : DTypeFrom("dtype", attrs.dtype), {count}});
}

void EmitLinspace(const Linspace& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const LinspaceBody body{ValueIn<double>(emit.In("Start"), out.dtype),
                          ValueIn<double>(emit.In("Stop"), out.dtype), out.numel()};
  emit.Map(kNumbers, out.numel(), body, out);
}

struct Eye {
  int64_t rows, columns, dtype;
};

void InferEye(const Eye& attrs, InferContext& ctx) {
  ctx.Output("Out", {DTypeFrom("dtype", attrs.dtype),
                     {attrs.rows, attrs.columns == -1 ? attrs.rows : attrs.columns}});
}

void EmitEye(const Eye& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kAllTypes, out.numel(), BandBody{out.size(0), out.size(1), 0, 0}, out, Operand());
}

struct Triangle {
  int64_t diagonal;
  bool lower;
};

void InferTriangle(const Triangle& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected matrices", x, x.shape);
  ctx.Output("Out", x);
}

void EmitTriangle(const Triangle& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const BandBody body{x.size(-2), x.size(-1), attrs.lower ? -x.size(-2) : attrs.diagonal,
                      attrs.lower ? attrs.diagonal : x.size(-1)};
  emit.Map(kAllTypes, x.numel(), body, emit.Out("Out"), x);
}

}  // namespace

void RegisterPatterns(OpRegistry& ops) {
  constexpr SlotOptions kKnown{.use = Use::kValues};
  ops.Define("range", "From Start up or down to End, which is left out, in steps of Step.")
      .Types(kNumbers)
      .In("Start", kKnown)
      .In("End", kKnown)
      .In("Step", kKnown)
      .Out("Out")
      .Infer(InferRange)
      .Kernel(EmitRange);

  constexpr SlotOptions kKnownNumber{.types = kNumbers, .use = Use::kValues};
  ops.Define<Linspace>("linspace",
                       "Num evenly spaced values from Start to Stop, both included. A dtype of -1 "
                       "is Start's.")
      .Types(kNumbers)
      .In("Start", kKnownNumber)
      .In("Stop", kKnownNumber)
      .In("Num", {.types = kIndices, .use = Use::kValues})
      .Out("Out")
      .Attr("dtype", &Linspace::dtype, -1, Between(-1, 63))
      .Infer(InferLinspace)
      .Kernel(EmitLinspace);

  ops.Define<Eye>("eye", "A matrix with ones on its diagonal. A num_columns of -1 makes it square.")
      .Out("Out")
      .Attr("num_rows", &Eye::rows, kRequired, AtLeast(0))
      .OrVariable()
      .Attr("num_columns", &Eye::columns, -1, AtLeast(-1))
      .OrVariable()
      .Attr("dtype", &Eye::dtype, static_cast<int64_t>(DType::kFloat32), Between(0, 63))
      .Infer(InferEye)
      .Kernel(EmitEye);

  ops.Define<Triangle>("tril_triu",
                       "X with zeros below, or with lower above, a diagonal of each matrix. The "
                       "main one is 0, and those above it are positive.")
      .In("X")
      .Out("Out")
      .Attr("diagonal", &Triangle::diagonal, 0)
      .Attr("lower", &Triangle::lower, false)
      .Infer(InferTriangle)
      .Kernel(EmitTriangle)
      .Grad({.of = {"X"}})
      .Recipe([](const Triangle&, Recipe& r) {
        r.Output("X@GRAD", r.Reapply("tril_triu", {{"X", r.In("Out@GRAD")}}));
      });
}

}  // namespace skiff::ops
