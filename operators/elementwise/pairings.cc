// elementwise_mod, _floordiv, _fmax and _fmin, and atan2.

#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/cast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/math_bodies.h"

namespace skiff::ops {
namespace {

struct Pair {
  Pairing pairing;
  int64_t axis = -1;
};

void InferPair(const Pair& attrs, InferContext& ctx) {
  ctx.Output("Out", BroadcastMeta(ctx.In("X"), ctx.In("Y"), attrs.axis));
}

// Older releases divide integers as C does.
Pairing PairingIn(Pairing pairing, const OpContext& ctx) {
  if (pairing == Pairing::kRemainder && !IsFloat(ctx.In("X").dtype) && ctx.IsBefore(2'000'000))
    return Pairing::kTruncatedRemainder;
  if (pairing == Pairing::kFloorQuotient && ctx.IsBefore(2'006'000))
    return Pairing::kTruncatedQuotient;
  return pairing;
}

void EmitPair(const Pair& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& y = emit.In("Y");
  const PairingBody body{PairingIn(attrs.pairing, emit), WalkOverBoth(x, y, attrs.axis)};
  if (body.pairing < Pairing::kFmax && !IsFloat(y.dtype)) {
    emit.Check(kIndices, y.numel(), IsNonzeroBody{}, y, Format("{} holds a zero divisor", y));
  }
  emit.Map(kNumbers, body.walk.count(), body, x, y, emit.Out("Out"));
}

void RemainderGrad(const Pair& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  const Term multiple = t.Apply("sub", t.x, t.Apply("mod", t.x, t.y));
  t.Output(t.d, t.d * t.Apply("div", multiple, t.y).Then("round"), -1);
}

// On a tie, X gets the gradient.
void ExtremeGrad(const Pair& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  const bool greater = attrs.pairing == Pairing::kFmax;
  const Term out = t.Apply(greater ? "fmax" : "fmin", t.x, t.y);
  const Term is_x = Combine(greater ? "greater_equal" : "less_equal", t.x, out, t.axis);
  const Term for_x = r.Apply("where", {{"Condition", is_x}, {"X", t.d}, {"Y", FullLike(t.d, 0)}});
  t.Output(for_x, t.d - for_x);
}

OpDefiner<Pair> DefinePair(OpRegistry& ops, const char* type, Pairing pairing,
                           const char* summary) {
  return ops.Define<Pair>(type, summary, {pairing})
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("axis", &Pair::axis, -1, AtLeast(-1))
      .Ignore("x_data_format")
      .Ignore("y_data_format")
      .Infer(InferPair)
      .Kernel(EmitPair);
}

void InferAtan2(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X1");
  RequireSameShape(x, ctx.In("X2"));
  ctx.Output("Out", {IsFloat(x.dtype) ? x.dtype : DType::kFloat64, x.shape, x.lod});
}

void EmitAtan2(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const Operand first = Converted(emit, emit.In("X1"), out.dtype);
  const Operand second = Converted(emit, emit.In("X2"), out.dtype);
  emit.Map(kNumbers, out.numel(), PairingBody{Pairing::kAtan2, WalkOverBoth(first, second, -1)},
           first, second, out);
}

void Atan2Grad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term first = r.In("X1");
  const Term second = r.In("X2");
  const Term scaled = r.In("Out@GRAD") / (first * first + second * second);
  r.Output("X1@GRAD", scaled * second);
  r.Output("X2@GRAD", -scaled * first);
}

}  // namespace

void RegisterPairings(OpRegistry& ops) {
  const GradSlots both{.of = {"X", "Y"}, .reads = {"X", "Y"}};
  DefinePair(ops, "elementwise_mod", Pairing::kRemainder,
             "The remainder of X / Y, broadcast as in elementwise_add. It has the sign of Y; "
             "before Paddle 2, integers have that of X.")
      .Grad(both)
      .Recipe(RemainderGrad);
  DefinePair(ops, "elementwise_floordiv", Pairing::kFloorQuotient,
             "X / Y, broadcast, and rounded down; before Paddle 2.6, towards zero.");
  DefinePair(ops, "elementwise_fmax", Pairing::kFmax, "elementwise_max, but a number beats a NaN.")
      .Grad(both)
      .Recipe(ExtremeGrad);
  DefinePair(ops, "elementwise_fmin", Pairing::kFmin, "elementwise_min, but a number beats a NaN.")
      .Grad(both)
      .Recipe(ExtremeGrad);

  ops.Define("atan2", "The angle of the point (X2, X1), from -π to π. Integers give float64.")
      .Types(kNumbers)
      .In("X1")
      .In("X2")
      .Out("Out")
      .Infer(InferAtan2)
      .Kernel(EmitAtan2)
      .Grad({.of = {"X1", "X2"}, .reads = {"X1", "X2"}})
      .Recipe(Atan2Grad);
}

}  // namespace skiff::ops
