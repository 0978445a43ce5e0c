// isclose, and the tests of a whole tensor: allclose, equal_all, isfinite, isinf and isnan.

#include "operators/common/reduce.h"
#include "operators/common/terms.h"
#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/cast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/logic_bodies.h"

namespace skiff::ops {
namespace {

constexpr SlotOptions kTruths{.types = Types<bool>{}};

struct Closeness {
  bool of_all;
  bool equal_nan = false;
};

void InferCloseness(const Closeness& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  RequireSameShape(x, ctx.In("Other"));
  ctx.Output("Out", {DType::kBool, attrs.of_all ? ctx.ScalarShape() : x.shape});
}

void ClosenessRecipe(const Closeness& attrs, Recipe& r) {
  const Term x = CastTo(r.In("Input"), DType::kFloat64);
  const Term y = CastTo(RequireLike(r.In("Other"), r.In("Input")), DType::kFloat64);
  const auto tolerance = [&](const char* slot, const char* attr, double fallback) {
    if (!r.In(slot)) return Filled(x, NumberIn(r.op(), attr, fallback));
    return CastTo(r.In(slot), DType::kFloat64).Then("reshape2", {{"shape", Dims()}});
  };
  // Paddle adds this, so that a difference which equals the bound is not lost to rounding.
  constexpr float kSlack = 1e-15f;
  const Term bound =
      tolerance("Atol", "atol", 1e-8) + tolerance("Rtol", "rtol", 1e-5) * y.Then("abs") + kSlack;
  // Equal infinities differ by NaN. `equal` will not do, as it has a tolerance in some releases.
  const Term same = r.Apply(
      "logical_and", {{"X", Combine("less_equal", x, y)}, {"Y", Combine("less_equal", y, x)}});
  Term close = r.Apply("logical_or",
                       {{"X", same}, {"Y", Combine("less_equal", (x - y).Then("abs"), bound)}});
  if (attrs.equal_nan) close = Select(x.Then("isnan_v2"), y.Then("isnan_v2"), close);
  r.Output("Out", attrs.of_all ? close.Then("reduce_all", {{"reduce_all", true}}) : close);
}

// rtol and atol are floats in Paddle 1 and strings later, so the recipe reads them itself.
void DefineCloseness(OpRegistry& ops, const char* type, const char* summary, bool of_all) {
  constexpr SlotOptions kTolerance{.types = kNumbers, .optional = true};
  ops.Define<Closeness>(type, summary, {of_all})
      .In("Input")
      .In("Other")
      .In("Rtol", kTolerance)
      .In("Atol", kTolerance)
      .Out("Out", kTruths)
      .Attr("equal_nan", &Closeness::equal_nan, false)
      .Neutral("rtol", "1e-5")
      .Neutral("atol", "1e-8")
      .Unfuse(ClosenessRecipe)
      .ConstantIf([](const Closeness&) { return true; })
      .Infer(InferCloseness)
      .Recipe(ClosenessRecipe);
}

template <typename Attrs>
void InferOneTruth(const Attrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {DType::kBool, ctx.ScalarShape()});
}

// Counts the elements that differ.
void EmitEqualAll(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& y = emit.In("Y");
  if (x.shape != y.shape || x.numel() == 0)
    return emit.View(emit.Out("Out"), emit.Table(std::vector{x.shape == y.shape}).address);
  const Operand differs = emit.Scratch(DType::kBool, {x.numel()});
  const RelationBody compare{Relation::kNotEqual, WalkOverBoth(x, y, -1),
                             EqualitySlack(emit.paddle_version())};
  emit.Map(kAllTypes, x.numel(), compare, x, y, differs.As<bool>());
  const Operand count = emit.Scratch(DType::kInt64, {1});
  EmitSum(emit, {{x.numel()}, {1}}, Converted(emit, differs, DType::kInt64), count);
  emit.Map(kAllTypes, 1, PredicateBody{Predicate::kZero}, count, emit.Out("Out").As<bool>());
}

struct WholeTest {
  const char* test;
  const char* reduction;
};

void DefineWholeTest(OpRegistry& ops, const char* type, const char* summary, WholeTest steps) {
  ops.Define<WholeTest>(type, summary, steps)
      .In("X")
      .Out("Out", kTruths)
      .ConstantIf([](const WholeTest&) { return true; })
      .Infer(InferOneTruth)
      .Recipe([](const WholeTest& attrs, Recipe& r) {
        const Term results = Flattened(r.In("X").Then(attrs.test));
        r.Output("Out", results.Then(attrs.reduction, {{"reduce_all", true}}));
      });
}

}  // namespace

void RegisterCloseness(OpRegistry& ops) {
  DefineCloseness(ops, "isclose",
                  "Whether |Input - Other| ≤ atol + rtol × |Other|. Rtol and Atol replace the "
                  "attributes.",
                  /*of_all=*/false);
  DefineCloseness(ops, "allclose", "Whether isclose holds everywhere.", /*of_all=*/true);

  ops.Define("equal_all", "Whether X and Y have the same shape, and equal holds everywhere.")
      .In("X")
      .In("Y")
      .Out("Out", kTruths)
      .Infer(InferOneTruth)
      .Kernel(EmitEqualAll);

  DefineWholeTest(ops, "isfinite", "Whether all elements are finite.",
                  {"isfinite_v2", "reduce_all"});
  DefineWholeTest(ops, "isinf", "Whether any element is infinite.", {"isinf_v2", "reduce_any"});
  DefineWholeTest(ops, "isnan", "Whether any element is NaN.", {"isnan_v2", "reduce_any"});
}

}  // namespace skiff::ops
