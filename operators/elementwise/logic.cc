// Comparisons, logical and bitwise operators, tests for NaN and infinity, and where.

#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/logic_bodies.h"

namespace skiff::ops {
namespace {

constexpr SlotOptions kBooleans{.types = Types<bool>{}};

struct Compare {
  Relation relation;
  int64_t axis = -1;
};

void InferCompare(const Compare& attrs, InferContext& ctx) {
  TensorMeta meta = BroadcastMeta(ctx.In("X"), ctx.In("Y"), attrs.axis);
  meta.dtype = DType::kBool;
  ctx.Output("Out", meta);
}

void EmitCompare(const Compare& attrs, Emitter& emit) {
  const RelationBody body{attrs.relation, WalkOverBoth(emit.In("X"), emit.In("Y"), attrs.axis),
                          EqualitySlack(emit.paddle_version())};
  emit.Map(kAllTypes, body.walk.count(), body, emit.In("X"), emit.In("Y"),
           emit.Out("Out").As<bool>());
}

void DefineRelation(OpRegistry& ops, const char* type, Relation relation, const char* summary) {
  auto op = ops.Define<Compare>(type, summary, {relation});
  op.In("X").In("Y").Out("Out", kBooleans).Infer(InferCompare).Kernel(EmitCompare);
  if (relation < Relation::kAnd) op.Attr("axis", &Compare::axis, -1, AtLeast(-1));
}

void DefinePredicate(OpRegistry& ops, const char* type, Predicate predicate, const char* summary) {
  ops.Define<PredicateBody>(type, summary, {predicate})
      .In("X")
      .Out("Out", kBooleans)
      .Infer([](const PredicateBody&, InferContext& ctx) {
        ctx.Output("Out", {DType::kBool, ctx.In("X").shape, ctx.In("X").lod});
      })
      .Kernel([](const PredicateBody& body, Emitter& emit) {
        emit.Map(kAllTypes, emit.In("X").numel(), body, emit.In("X"), emit.Out("Out").As<bool>());
      });
}

struct Bitwise {
  BitOp op;

  const Operand& Second(const OpContext& ctx) const {
    return ctx.In(op == BitOp::kNot ? "X" : "Y");
  }
};

void InferBitwise(const Bitwise& attrs, InferContext& ctx) {
  ctx.Output("Out", BroadcastMeta(ctx.In("X"), attrs.Second(ctx), -1));
}

void EmitBitwise(const Bitwise& attrs, Emitter& emit) {
  const BitwiseBody body{attrs.op, WalkOverBoth(emit.In("X"), attrs.Second(emit), -1)};
  emit.Map(kBitPatterns, body.walk.count(), body, emit.In("X"), attrs.Second(emit),
           emit.Out("Out"));
}

void DefineBitwise(OpRegistry& ops, const char* type, BitOp bit_op, const char* summary) {
  auto op = ops.Define<Bitwise>(type, summary, {bit_op});
  op.Types(kBitPatterns).In("X").Out("Out").Infer(InferBitwise).Kernel(EmitBitwise);
  if (bit_op != BitOp::kNot) op.In("Y");
}

struct Shift {
  bool left;
  bool is_arithmetic = true;
};

void InferShift(const Shift& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("x");
  // The kernel gets these as int32, and so would shift zeros in at the wrong bit.
  const bool is_widened = x.dtype == DType::kInt8 || x.dtype == DType::kInt16;
  if (is_widened && !attrs.left && !attrs.is_arithmetic)
    Fail(ErrorKind::kUnsupported, "{} is {}, for which is_arithmetic must be true", x, x.dtype);
  ctx.Output("out", BroadcastMeta(x, ctx.In("y"), -1));
}

void EmitShift(const Shift& attrs, Emitter& emit) {
  const BitOp right = attrs.is_arithmetic ? BitOp::kArithmeticRight : BitOp::kLogicalRight;
  const BitwiseBody body{attrs.left ? BitOp::kLeft : right,
                         WalkOverBoth(emit.In("x"), emit.In("y"), -1)};
  emit.Map(kBitPatterns, body.walk.count(), body, emit.In("x"), emit.In("y"), emit.Out("out"));
}

void DefineShift(OpRegistry& ops, const char* type, bool left, const char* summary) {
  ops.Define<Shift>(type, summary, {left})
      .Types(Types<int32_t, int64_t, uint8_t>{})
      .In("x")
      .In("y")
      .Out("out")
      .Attr("is_arithmetic", &Shift::is_arithmetic, true)
      .Infer(InferShift)
      .Kernel(EmitShift);
}

void InferWhere(const NoAttrs& /*attrs*/, InferContext& ctx) {
  RequireSameShape(ctx.In("Condition"), ctx.In("X"));
  RequireSameShape(ctx.In("X"), ctx.In("Y"));
  ctx.Output("Out", ctx.In("X"));
}

void EmitWhere(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kAllTypes, out.numel(), WhereBody{}, out, emit.In("Condition").As<bool>(), emit.In("X"),
           emit.In("Y"));
}

void WhereGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  const Term zeros = FullLike(d, 0);
  r.Output("X@GRAD", r.Reapply("where", {{"X", d}, {"Y", zeros}}));
  r.Output("Y@GRAD", r.Reapply("where", {{"X", zeros}, {"Y", d}}));
}

}  // namespace

void RegisterLogic(OpRegistry& ops) {
  DefineRelation(ops, "equal", Relation::kEqual,
                 "X = Y, broadcast as in elementwise_add. Before Paddle 3.1, floats less than 1e-8 "
                 "apart are equal.");
  DefineRelation(ops, "not_equal", Relation::kNotEqual, "The opposite of equal.");
  DefineRelation(ops, "less_than", Relation::kLess, "X < Y, broadcast.");
  DefineRelation(ops, "less_equal", Relation::kLessOrEqual, "X ≤ Y, broadcast.");
  DefineRelation(ops, "greater_than", Relation::kGreater, "X > Y, broadcast.");
  DefineRelation(ops, "greater_equal", Relation::kGreaterOrEqual, "X ≥ Y, broadcast.");
  DefineRelation(ops, "logical_and", Relation::kAnd, "Whether neither X nor Y is zero, broadcast.");
  DefineRelation(ops, "logical_or", Relation::kOr, "Whether X or Y is not zero, broadcast.");
  DefineRelation(ops, "logical_xor", Relation::kXor, "Whether just one is zero, broadcast.");

  DefinePredicate(ops, "logical_not", Predicate::kZero, "Whether each element is zero.");
  DefinePredicate(ops, "isnan_v2", Predicate::kNaN, "Whether each element is NaN.");
  DefinePredicate(ops, "isinf_v2", Predicate::kInfinite, "Whether each element is infinite.");
  DefinePredicate(ops, "isfinite_v2", Predicate::kFinite, "Whether each element is finite.");

  DefineBitwise(ops, "bitwise_and", BitOp::kAnd, "The bits that X and Y both have, broadcast.");
  DefineBitwise(ops, "bitwise_or", BitOp::kOr, "The bits that X or Y has, broadcast.");
  DefineBitwise(ops, "bitwise_xor", BitOp::kXor, "The bits in which X and Y differ, broadcast.");
  DefineBitwise(ops, "bitwise_not", BitOp::kNot, "X with every bit flipped.");
  DefineShift(ops, "bitwise_left_shift", /*left=*/true,
              "x shifted left by y bits, broadcast. A negative y shifts every bit out.");
  DefineShift(ops, "bitwise_right_shift", /*left=*/false,
              "As bitwise_left_shift, but to the right. With is_arithmetic, the sign is kept.");

  ops.Define("where", "X where Condition holds, and Y elsewhere. All have the same shape.")
      .In("Condition", kBooleans)
      .In("X")
      .In("Y")
      .Out("Out")
      .Infer(InferWhere)
      .Kernel(EmitWhere)
      .Grad({.of = {"X", "Y"}, .reads = {"Condition"}, .shapes = {"X", "Y"}})
      .Recipe(WhereGrad);
}

}  // namespace skiff::ops
