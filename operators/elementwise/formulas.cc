// Element-wise operators that are short formulas in others, such as lerp, logit and masked_fill.

#include <numbers>

#include "operators/common/terms.h"
#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

// The metadata of a result to which three inputs are broadcast. It has the type of the first.
TensorMeta BroadcastThree(Operand first, const Operand& second, const Operand& third) {
  static_cast<TensorMeta&>(first) = BroadcastMeta(first, second, -1);
  return BroadcastMeta(first, third, -1);
}

void LerpRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("Out", r.In("X") + (r.In("Y") - r.In("X")) * r.In("Weight"));
}

struct Logit {
  float eps;
};

// `clip` will not do, because its float bounds cannot hold 1 - eps for a double.
void LogitRecipe(const Logit& attrs, Recipe& r) {
  Term p = r.In("X");
  if (attrs.eps != 0) {
    const Term low = Filled(p, attrs.eps);
    const Term high = 1 - low;
    p = Select(Combine("less_than", p, low), low,
               Select(Combine("greater_than", p, high), high, p));
  }
  r.Output("Out", (p / (1 - p)).Then("log"));
}

void HeavisideRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term shape = CommonShape({r.In("X"), r.In("Y")});
  const Term x = ExpandLike(r.In("X"), shape);
  const Term step = Select(Combine("greater_than", x, Filled(x, 0)), Filled(x, 1), Filled(x, 0));
  r.Output("Out", Select(x.Then("logical_not"), ExpandLike(r.In("Y"), shape), step));
}

void MaskedFillRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term shape = CommonShape({r.In("x"), r.In("mask"), r.In("value")});
  r.Output("out", Select(ExpandLike(r.In("mask"), shape), ExpandLike(r.In("value"), shape),
                         ExpandLike(r.In("x"), shape)));
}

void InferSwiGlu(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("x");
  RequireShape(ctx.In("y"), x.shape);
  TensorMeta meta = x;
  if (!ctx.In("y")) {
    Require(x.rank() > 0 && x.dim(-1).MayBeMultipleOf(2),
            "{} has the shape {}, expected an even last extent", x, x.shape);
    meta.shape.back() = x.dim(-1) / 2;
  }
  ctx.Output("out", meta);
}

void SwiGluRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("x");
  if (const Term y = r.In("y")) return r.Output("out", x.Then("silu") * RequireLike(y, x));
  // A step has one result, so `split` will not do. The halves get an axis of their own.
  const Term shape = r.Apply("shape", {{"Input", x}});
  const auto part = [&](int32_t start, int32_t end) {
    return r.Apply("slice", {{"Input", shape}},
                   {{"axes", Dims{0}}, {"starts", Dims{start}}, {"ends", Dims{end}}});
  };
  const Term length = part(-1, INT32_MAX);
  const Term two = Filled(length, 2);
  const Term split_shape = r.Apply("concat", {{"X", part(0, -1)}, {"X", two}, {"X", length / two}});
  const Term halves = r.Apply("reshape2", {{"X", x}, {"Shape", split_shape}});
  const auto half = [&](int64_t index) {
    return r.Apply("slice", {{"Input", halves}},
                   {{"axes", Dims{-2}}, {"starts", Dims{index}}, {"ends", Dims{index + 1}}});
  };
  r.Output("out", (half(0).Then("silu") * half(1)).Then("squeeze2", {{"axes", Dims{-2}}}));
}

// The sign passes a NaN on, and has no gradient.
void AngleRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  r.Output("Out", Select(Combine("less_than", x, Filled(x, 0)), Filled(x, std::numbers::pi),
                         x.Then("sign") * 0));
}

struct ShardIndex {
  int64_t index_num, shards, shard, ignore_value;
};

void ShardIndexRecipe(const ShardIndex& attrs, Recipe& r) {
  Require(attrs.shard < attrs.shards, "shard_id is {}, but nshards is {}", attrs.shard,
          attrs.shards);
  const Term x = r.In("X");
  const auto number = [&](int64_t value) { return Filled(x, static_cast<double>(value)); };
  const Term size = number(DivideUp(attrs.index_num, attrs.shards));
  const Term is_own =
      Combine("equal", Combine("elementwise_floordiv", x, size), number(attrs.shard));
  r.Output("Out", Select(is_own, Combine("elementwise_mod", x, size), number(attrs.ignore_value)));
}

}  // namespace

void RegisterFormulas(OpRegistry& ops) {
  ops.Define("lerp", "X + Weight × (Y - X), broadcast.")
      .Types(kFloatsAndHalf)
      .In("X")
      .In("Y")
      .In("Weight")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) {
        ctx.Output("Out", BroadcastThree(ctx.In("X"), ctx.In("Y"), ctx.In("Weight")));
      })
      .Recipe(LerpRecipe);

  ops.Define<Logit>("logit", "log(X / (1 - X)), of X clamped to [eps, 1 - eps] unless eps is 0.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Attr("eps", &Logit::eps, 1e-6f)
      .Infer(InferLikeX)
      .Recipe(LogitRecipe);

  ops.Define("elementwise_heaviside", "1 where X is positive, Y where it is 0, and else 0.")
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Neutral("axis", -1)
      .Ignore("x_data_format")
      .Ignore("y_data_format")
      .Infer([](const NoAttrs&, InferContext& ctx) {
        ctx.Output("Out", BroadcastMeta(ctx.In("X"), ctx.In("Y"), -1));
      })
      .Recipe(HeavisideRecipe);

  ops.Define("masked_fill", "value where mask holds, and x elsewhere. All three are broadcast.")
      .In("x")
      .In("mask", {.types = Types<bool>{}})
      .In("value")
      .Out("out")
      .Infer([](const NoAttrs&, InferContext& ctx) {
        ctx.Output("out", BroadcastThree(ctx.In("x"), ctx.In("mask"), ctx.In("value")));
      })
      .Recipe(MaskedFillRecipe);

  ops.Define("swiglu", "silu(x) × y. Without y, they are the halves of the last axis of x.")
      .Types(kFloatsAndHalf)
      .In("x")
      .In("y", kOptional)
      .Out("out")
      .Infer(InferSwiGlu)
      .Recipe(SwiGluRecipe);

  ops.Define("angle", "The argument of a real number: π if it is negative, and otherwise 0.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Infer(InferLikeX)
      .Recipe(AngleRecipe);

  ops.Define("conj", "The conjugate of a real number, which is X itself.")
      .In("X")
      .Out("Out")
      .Infer(InferLikeX)
      .Recipe([](const NoAttrs&, Recipe& r) { r.Output("Out", r.In("X").Then("assign")); });

  ops.Define<ShardIndex>("shard_index",
                         "With index_num ids cut into nshards equal ranges: the place of each id "
                         "in range shard_id, or ignore_value if it is not there.")
      .Types(kIndices)
      .In("X")
      .Out("Out")
      .Attr("index_num", &ShardIndex::index_num, kRequired, AtLeast(1))
      .Attr("nshards", &ShardIndex::shards, kRequired, AtLeast(1))
      .Attr("shard_id", &ShardIndex::shard, kRequired, AtLeast(0))
      .Attr("ignore_value", &ShardIndex::ignore_value, -1)
      .ConstantIf([](const ShardIndex&) { return true; })
      .Infer(InferLikeX)
      .Recipe(ShardIndexRecipe);
}

}  // namespace skiff::ops
